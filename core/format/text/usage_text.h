/* What `usage` prints, besides JSON. */
#pragma once

#include "core/query/usage_table.h"

/* Shows the first `rows_max` rows, and the total of all. */
void usage_write_table(const struct usage_table *table, const struct usage_query *query, size_t rows_max,
                       struct buffer *out);
void usage_write_csv(const struct usage_table *table, struct buffer *out);
