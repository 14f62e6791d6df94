/* Finds runs. Each of these runs inside a transaction. */
#pragma once

#include "core/base/map.h"
#include "core/query/run_cut.h"
#include "sink/store/database.h"

struct run {
    int64_t id;
    char *job, *run_id;
    int64_t attempts, last_started_ms;
    int64_t received_ms; /* the store's uptime at its last report */
    bool cut;            /* only the attempts of `part` are meant: see parts.h */
    struct run_part part;
};

/* Starts as {0}. */
struct run_list {
    struct run *items;
    size_t count, capacity;
};

void run_list_done(struct run_list *runs);

/* An SQL condition on `runs`: one of its attempts is running. The run's own deadline is the latest that any
 * attempt ever had, so it rules out most runs without a look at their attempts. */
#define RUN_IS_RUNNING \
    "(deadline_ms > 0 AND deadline_ms > (SELECT now_ms FROM clock) AND EXISTS (SELECT 1 FROM attempts" \
    " WHERE run = runs.id AND attempts.deadline_ms > (SELECT now_ms FROM clock)))"

/* When the last running attempt would be lost, by the listening clock. */
int64_t runs_last_deadline_ms(struct database *database);

/* Adds one run, if it is there. A NULL `run_id` means the run in which an attempt started last. */
bool runs_find(struct database *database, const char *job, const char *run_id, struct run_list *runs);

/* Likewise by its id. A NULL `job` means any job. */
bool runs_find_id(struct database *database, const char *job, int64_t id, struct run_list *runs);

/* Adds the runs with an id below `before_id`, highest first. A NULL `job` means every job. With
 * `only_latest`, a job has just the run in which an attempt started last. */
void runs_list(struct database *database, const char *job, bool only_latest, int64_t before_id, int64_t limit,
               struct run_list *runs);

/* Adds the runs that have attempts in no record (records.h). A NULL `job` means every job. */
void runs_list_unrecorded(struct database *database, const char *job, struct run_list *runs);

/* For the writer, to keep the table of latest runs: after a run of that job has got a new attempt, and after
 * a run has been deleted or has lost its `job`. */
void runs_note_start(struct database *database, const char *job);
void runs_note_removal(struct database *database, int64_t run);

struct recent_runs {
    const char *job, *run_id; /* NULL for any */
    int64_t since_ms;         /* on the store's uptime */
    int64_t ended_attempts_max;
};

/* Adds the runs that were heard from since that time: all that are running, and the newest of the others
 * until those hold `ended_attempts_max` attempts. Returns how many runs it left out. */
int64_t runs_list_recent(struct database *database, const struct recent_runs *wanted, struct run_list *runs);

/* A place among the runs, in the order of their last reports. */
struct run_position {
    int64_t received_ms, id;
};

/* Adds up to `limit` of the runs that come after that place, in that order. */
void runs_list_after(struct database *database, struct run_position after, int64_t limit,
                     struct run_list *runs);
