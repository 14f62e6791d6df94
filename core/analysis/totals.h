/* A job's totals: its attempts' reports, merged. */
#pragma once

#include "core/model/report.h"

/* Merges reports, at most one an attempt, into `ret`, which starts as {0}. Counters are summed over all
 * attempts and gauges over running ones; peaks take the maximum, and sketches merge. A report is skipped
 * when the attempt that it is `within` is among them, in the same run of the same job. A total that
 * saturated, or that rests on a lost, approximate or unmeasured attempt, is named under `approximate`. */
void totals_compute(const struct report_list *reports, struct measures *ret);

/* The same merge, a report at a time, for callers that cannot hold them all. Such a caller leaves out the
 * enclosed reports itself. Nothing of a report is used after totals_add returns. */
struct totals;

struct totals *totals_new(void);
void totals_add(struct totals *totals, enum report_state state, const struct measures *measures);

/* Fills `ret`, which starts as {0}, and frees `totals`. */
void totals_finish(struct totals *totals, struct measures *ret);
