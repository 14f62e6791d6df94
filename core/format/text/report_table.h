#pragma once

#include "core/analysis/findings.h"

enum report_table_detail {
    REPORT_TABLE_USUAL,
    REPORT_TABLE_VERBOSE, /* every run's totals; every program, step, finding and reason */
};

/* Appends, for each run, a line an attempt and the run's findings. If there is just one run, its totals, main
 * programs and steps stand between them. Safe to print on a terminal. */
void report_table_write(const struct report_list *reports, const struct finding_list *findings,
                        enum report_table_detail detail, struct buffer *out);
