/* How many workers a job must ask for. That is fewer than it had if some followed others:
 *
 *   executor-1  ======x                          step 0  0 ====
 *   executor-2  ==============                           1 ====
 *   executor-3         =======    2 at once      step 1  1.0    ======    2 at once
 *
 * Workers that merely did not overlap, as the ranks of a brief job may not, are still counted apart. */
#pragma once

#include "core/analysis/group.h"

/* `workers` is grouped by worker. For an array, the count is that of its largest task. */
size_t sizing_count_at_once(const struct group_list *workers);
