/* Measures as people read them: a block of lines for each subject. `run`'s summary and `dump`'s table share
 * these. Everything that is appended is safe to print on a terminal. */
#pragma once

#include "core/model/report.h"

enum block_detail {
    BLOCKS_BRIEF, /* the main figures */
    BLOCKS_FULL,  /* every series */
};

void blocks_write_report(const struct report *report, enum block_detail detail, struct buffer *out);
void blocks_write_totals(const struct measures *totals, struct buffer *out);

/* Appends one line. `title` may be "", to continue a block. */
void blocks_write_line(struct buffer *out, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);

/* Appends a value in the unit that its name ends in: "_ns", "_bytes", "_seconds", or none. */
void blocks_write_value(const char *key, struct value value, struct buffer *out);

/* "~" if the series is only a lower bound, or else "". */
const char *blocks_mark(const struct measures *measures, const char *key);
