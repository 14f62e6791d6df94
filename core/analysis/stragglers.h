#pragma once

#include "core/analysis/finding_list.h"
#include "core/analysis/group.h"

/* The part of findings_compute that compares the workers of one run with each other. */
void stragglers_find(const struct group_list *groups, struct finding_list *findings);
