#pragma once

#include "core/analysis/finding_list.h"
#include "core/analysis/group.h"

/* The part of findings_compute that finds the workers of one run whose time went in a great many small reads,
 * small writes or metadata calls on one filesystem. */
void storms_find(const struct group_list *workers, struct finding_list *findings);
