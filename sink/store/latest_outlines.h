/* Names the jobs that a page of the list of jobs must look at, so that its cost need not follow their number.
 *
 * Triggers keep the state and time of each job's newest outline (records.h) in `latest_outlines`, and count
 * the jobs in each state. Those say nothing of a job whose newest row is an array, or that has a run with no
 * record yet, so such a job is always named.
 *
 * Call it inside a transaction. */
#pragma once

#include "core/base/map.h"
#include "core/query/run_ranking.h"
#include "sink/store/database.h"

/* Starts as {0}. */
struct job_candidates {
    struct text_list names;
    size_t others[STANDINGS]; /* how many jobs were left out, because they come after the page */
};

void job_candidates_done(struct job_candidates *candidates);

/* Only the default order lets it leave jobs out. Returns false, having added only some, if there are more
 * than `count_max` to name. */
bool latest_outlines_choose(struct database *database, const struct run_ranking *ranking, size_t count_max,
                            struct job_candidates *ret);
