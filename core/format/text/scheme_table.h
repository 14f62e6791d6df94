/* I/O by scheme as text. All that is appended is safe to print on a terminal. */
#pragma once

#include "core/analysis/schemes.h"
#include "core/model/report.h"

/* Appends a row for each scheme and source, without the columns that no row has. A share is of its source's
 * bytes. */
void scheme_table_write(const struct measures *measures, struct buffer *out);

/* Appends the rates of the schemes that were used between two reports of an attempt, or nothing. */
void scheme_table_write_live(const struct report *report, const struct report *earlier, struct buffer *out);

/* Adds a line of words for each of the busiest schemes, and one more if it leaves out some that matter. */
void scheme_table_describe(const struct measures *measures, struct text_list *lines);
