/* Programs as text. All that is appended is safe to print on a terminal. */
#pragma once

#include "core/model/report.h"

/* Appends a table from the highest CPU time down. Past `rows_max`, the rest are summed in one row, so the
 * columns still add up. */
void program_table_write(const struct measures *measures, size_t rows_max, struct buffer *out);

/* Appends a table of the programs that have live processes, the busiest first. Rates are since `earlier`, an
 * older report of the same attempt, and are absent if that is NULL. Appends nothing if none lives. */
void program_table_write_live(const struct report *report, const struct report *earlier, struct buffer *out);

/* Appends "81% cc1 (80 processes), 9% as": the few that used most CPU time. Nothing if none used any. */
void program_table_describe(const struct program_map *programs, struct buffer *out);
