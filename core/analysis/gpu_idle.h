/* Workers that hold a GPU and leave it idle. */
#pragma once

#include "core/analysis/finding_list.h"
#include "core/analysis/group.h"

/* The part of findings_compute that looks at the GPUs of one run's workers. Its finding says what the worker
 * waits for, so it replaces that worker's FINDING_WAITING among those from index `first` on. */
void gpu_idle_find(const struct group_list *workers, size_t first, struct finding_list *findings);
