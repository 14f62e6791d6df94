/* The replies of /v1/jobs and /v1/history. See docs/protocol.md.
 *
 * Each writer appends a whole reply; `next` is the cursor of the next page, or NULL. Each reader adds to a
 * list, which the caller frees whatever it returned, and sets *ret_next to a cursor to free, or NULL. */
#pragma once

#include "core/format/json/json.h"
#include "core/query/history.h"
#include "core/query/run_summary.h"

void json_write_jobs(const struct run_summary_list *jobs, const char *next, struct buffer *out);
int json_read_jobs(const char *text, size_t length, struct run_summary_list *jobs, char **ret_next,
                   struct error *error);

/* Appends [time_ms, elapsed_ms, value], after a comma where one is due. */
void json_put_point(const struct history_point *point, struct buffer *out);

void json_write_history(const struct history *history, const char *next, struct buffer *out);
int json_read_history(const char *text, size_t length, struct history *history, char **ret_next,
                      struct error *error);
