/* Workers that spend most of their time waiting. */
#pragma once

#include "core/analysis/finding_list.h"
#include "core/analysis/group.h"

/* The part of findings_compute that looks at the states of one run's workers. */
void waiting_find(const struct group_list *workers, struct finding_list *findings);
