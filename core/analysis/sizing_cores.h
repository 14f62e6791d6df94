/* Within sizing.c: the cores that a worker should request. */
#pragma once

#include "core/analysis/sizing_result.h"

/* Sets `cores` and `whole_cores`. */
void sizing_compute_cores(const struct report_list *attempts, struct sizing *sizing);
