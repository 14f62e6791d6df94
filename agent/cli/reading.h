/* What the commands that read reports and print a result have in common. */
#pragma once

#include "agent/cli/source.h"

/* Opens a source, reads one query's reports, and closes it. */
int reading_fetch(const char *location, const struct source_options *options,
                  const struct source_query *query, struct report_list *reports, struct error *error);

/* Refuses reports that are not of exactly one run, and names the jobs to choose from. */
int reading_need_one_run(const struct report_list *reports, struct error *error);

/* Writes a result to stdout. On a terminal, control characters other than line breaks become '?'. */
int reading_print(struct buffer *result, struct error *error);

/* Logs the error, and yields `status`. */
int reading_fail(const struct error *error, int status);
