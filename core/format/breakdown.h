/* One run, split by worker, program, step or scheme: what `dump --by` prints. */
#pragma once

#include "core/format/records.h"
#include "core/model/report.h"

enum breakdown_kind {
    BY_WORKER,
    BY_PROGRAM,
    BY_STEP,
    BY_SCHEME,
};

/* `run` is the latest report of each attempt of one run, in the order of worker and start. */
bool breakdown_is_empty(const struct report_list *run, enum breakdown_kind by);

/* Why it is empty, in the words of a report if any has some. Borrowed. */
const char *breakdown_explain_empty(const struct report_list *run, enum breakdown_kind by);

/* Appends a table that is safe to print on a terminal. */
void breakdown_write_table(const struct report_list *run, enum breakdown_kind by, struct buffer *out);

/* Appends {"rows": [...]}, or CSV with the same fields. */
void breakdown_write_records(const struct report_list *run, enum breakdown_kind by,
                             enum records_format format, struct buffer *out);
