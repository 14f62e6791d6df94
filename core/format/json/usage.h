/* Usage as JSON: what `usage` prints, and the reply of /v1/usage. See docs/cluster.md. */
#pragma once

#include "core/query/usage_table.h"

/* `next` is the cursor of the next page, or NULL. The reader adds to the table's rows. */
void json_write_usage(const struct usage_table *table, const char *by, const char *next, struct buffer *out);
int json_read_usage(const char *text, size_t length, struct usage_table *table, char **ret_next,
                    struct error *error);
