/* What is wrong with a job, from its reports alone, in O(n log n). docs/findings.md gives the thresholds. */
#pragma once

#include "core/analysis/finding_list.h"

/* The names of all the series that findings and worker rows rest on. A reader that wants no more than those
 * can leave the rest, over half of a report, unread. */
extern const struct text_list findings_series;

/* Adds the findings of every run among `reports`: by run, then by kind, then by worker. Workers are compared
 * with their peers, so pass whole runs, and filter afterwards. */
void findings_compute(const struct report_list *reports, struct finding_list *findings);

/* Only the kinds that can tell of a lack of resources: deaths, excess, growth and GC. By run and worker. */
void findings_compute_needs(const struct report_list *reports, struct finding_list *findings);

void finding_list_done(struct finding_list *findings);

/* The words that JSON uses: "straggler", "more_data". */
const char *finding_kind_name(enum finding_kind kind);
const char *finding_cause_name(enum finding_cause cause);
