#pragma once

#include "core/model/report.h"

/* Appends a header and a row for each number of each attempt. Text is inert in a spreadsheet and on a
 * terminal. */
void csv_write(const struct report_list *reports, struct buffer *out);
