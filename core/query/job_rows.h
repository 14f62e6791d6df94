/* The run that speaks for each job: the newest that is running, or else the newest. */
#pragma once

#include "core/query/run_ranking.h"

/* Offers one row for each job that has a run that passes the filter. It goes through every run. */
void job_rows_scan(struct row_finder *finder, const struct run_filter *filter, struct run_ranking *ranking);

/* The same with no filter, at a cost that follows the jobs and not their runs. Of the jobs that have only
 * stored runs, it offers those in `stored_jobs`. */
void job_rows_seek(struct row_finder *finder, const struct text_list *stored_jobs,
                   struct run_ranking *ranking);
