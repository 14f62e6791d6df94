/* What the workers of a run should request next time, from what their attempts used. */
#pragma once

#include "core/analysis/sizing_result.h"

/* `reports` holds one attempt or more, all of one run or of the tasks of one array. */
void sizing_compute(const struct report_list *reports, double headroom, struct sizing *ret);
void sizing_done(struct sizing *sizing);
