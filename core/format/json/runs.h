/* Runs as JSON: what `runs` prints, and the reply of /v1/runs. See docs/runs.md. The sink also stores a run's
 * record in this form. */
#pragma once

#include "core/base/buffer.h"
#include "core/query/run_search.h"

/* One run, as an object on one line. The reader gives neither shares nor a rank. Call run_record_done
 * whatever it returned. */
void json_write_run(const struct run_record *run, struct buffer *out);
int json_parse_run(const char *text, size_t length, struct run_record *ret, struct error *error);

/* The reader adds to the page's runs, and replaces its cursor. */
void json_write_runs(const struct run_page *page, struct buffer *out);
int json_read_runs(const char *text, size_t length, struct run_page *page, struct error *error);
