#pragma once

#include "core/analysis/findings.h"

/* Appends, for each run, a line an attempt and the run's findings. If there is just one run, its totals stand
 * between them, a section for each subject. Safe to print on a terminal. */
void report_table_write(const struct report_list *reports, const struct finding_list *findings,
                        struct buffer *out);
