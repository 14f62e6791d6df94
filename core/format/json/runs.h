/* Runs and usage as JSON: what `runs` and `usage` print, and the replies of /v1/runs and /v1/usage. See
 * docs/runs.md. The sink also stores a run's record in this form. */
#pragma once

#include "core/base/buffer.h"
#include "core/query/run_search.h"
#include "core/query/usage_table.h"

/* One run, as an object on one line. The reader gives neither shares nor a rank. Call run_record_done
 * whatever it returned. */
void json_write_run(const struct run_record *run, struct buffer *out);
int json_parse_run(const char *text, size_t length, struct run_record *ret, struct error *error);

/* The reader adds to the page's runs, and replaces its cursor. */
void json_write_runs(const struct run_page *page, struct buffer *out);
int json_read_runs(const char *text, size_t length, struct run_page *page, struct error *error);

/* Appends the members of a change to an object that is open. */
void json_put_change_members(const struct run_change *change, struct buffer *out);

/* `next` is the cursor of the next page, or NULL. The reader adds to the table's rows. */
void json_write_usage(const struct usage_table *table, const char *by, const char *next, struct buffer *out);
int json_read_usage(const char *text, size_t length, struct usage_table *table, char **ret_next,
                    struct error *error);
