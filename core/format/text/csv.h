#pragma once

#include "core/model/report.h"

/* Appends a header and a row for each number of each attempt. Text is inert in a spreadsheet and on a
 * terminal. */
void csv_write(const struct report_list *reports, struct buffer *out);

/* Appends one cell in that manner, and then `end`: a comma or a line break. NULL makes an empty cell. */
void csv_put_text(const char *raw, char end, struct buffer *out);
