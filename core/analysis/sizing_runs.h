/* A request that would have been enough for each of several runs. */
#pragma once

#include "core/analysis/sizing_result.h"

/* `runs` are the sizings of `count` runs, newest first, and `names` their addresses. Raises the first to the
 * highest request of any, for cores, memory and heap apart, and says which run each comes from. */
void sizing_cover_runs(struct sizing *runs, char *const *names, size_t count);
