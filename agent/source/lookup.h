/* Within the source reader: from the name that a user gave to the reports that it means. */
#pragma once

#include "agent/source/kind.h"
#include "agent/source/query.h"

/* Adds the reports as source_reports does, but in any order, and from this source alone. *ret_whole says that
 * a run with no id was not cut. */
int lookup_reports(struct source *source, const struct source_query *query, struct report_list *found,
                   bool *ret_whole, struct error *error);

/* As source_reports_of. */
int lookup_listed(struct source *source, const struct run_record *run, struct report_list *found,
                  struct error *error);

/* A NULL `run_id` asks for any run of the job. */
bool lookup_is_there(struct source *source, const char *job, const char *run_id);
