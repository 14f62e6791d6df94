/* The data of the page's lists of jobs and of runs, as web/lists.d.ts declares it. These append members to an
 * open JSON object. */
#pragma once

#include "core/query/run_lookup.h"
#include "core/query/run_ranking.h"

/* A trend has the newest runs, up to this many. */
#define TREND_RUNS_MAX 500

/* One run, as a member of that name. */
void run_lists_put_run(const char *name, const struct run_row *row, const struct run_record *record,
                       struct buffer *out);

/* The ranking's page and its counts. With `of_jobs`, each row also has the job's recent runs. */
void run_lists_put_table(struct row_finder *finder, const struct run_filter *filter,
                         struct run_ranking *ranking, bool of_jobs, struct buffer *out);

/* The figures and marks of those rows of one job, which are newest first. */
void run_lists_put_trend(struct row_finder *finder, const struct run_filter *filter,
                         const struct run_rows *rows, struct buffer *out);

/* A run with its marks, the runs on either side of it, and the last one before it that exited well. */
void run_lists_put_neighbours(struct run_lookup *lookup, struct buffer *out);
