/* What `runs` prints, besides JSON. */
#pragma once

#include "core/base/units.h"
#include "core/query/run_record.h"

/* The runs, newest first, and each job's trends. With `from_latest` the list holds each job's newest runs
 * with no gap, so that a run with no id can be called JOB~N. */
void runs_write_table(const struct run_record_list *runs, bool from_latest, struct buffer *out);

/* A row for each run, with a column for each label and each field of the scheduler. */
void runs_write_csv(const struct run_record_list *runs, struct buffer *out);

/* A value of a change's figure, in that figure's unit. */
struct units_text run_change_show(const struct run_change *change, double value);

/* The change from the median: "+31%", or "+2.0 s" from a median of 0. */
struct units_text run_change_growth(const struct run_change *change);

/* "elapsed +31%, CPU +29%: step train.py +3.1 s", for the caller to free. A step that the cause names is not
 * repeated. */
char *run_changes_describe(const struct run_changes *changes);

/* "~" if the figure is only a bound, or else "". */
const char *run_figure_mark(const struct run_record *run, enum run_figure figure);
