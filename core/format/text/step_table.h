/* Steps as a table with a timeline, in which the row of dots is the whole attempt. All that is appended is
 * safe to print on a terminal.
 *
 *   STEP               START  ELAPSED      CPU  PEAK MEM  TIMELINE
 *   curl                 0 s   3.00 s  12.0 ms  2.10 MiB  ######..................
 *   python3 train.py  3.00 s   9.00 s   8.71 s   412 MiB  ......##################
 */
#pragma once

#include "core/model/report.h"

/* Appends every step of these attempts, with its I/O and its end. Several attempts get a column for the
 * worker, and share one scale, on which each starts at the left. */
void step_table_write(const struct report_list *reports, struct buffer *out);

/* Appends the few steps that tell most, and returns how many it left out. Appends nothing if there is only
 * one step, or if a few would tell little, as among the hundreds of a build. */
size_t step_table_write_brief(const struct report *report, struct buffer *out);

/* "exit 0", "SIGKILL", "running", or "" if the step's end is not known. For the caller to free. */
char *step_outcome(const struct report *report, const struct step *step);
