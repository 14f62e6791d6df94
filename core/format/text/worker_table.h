#pragma once

#include "core/model/report.h"

/* Appends a row for each worker of one run, with its attempts summed: what it used, its main program, and
 * where its time went. Safe to print on a terminal. */
void worker_table_write(const struct report_list *run, struct buffer *out);
