/* Finds runs. Each of these runs inside a transaction. */
#pragma once

#include "core/base/map.h"
#include "sink/store/database.h"

struct run {
    int64_t id;
    char *job, *run_id;
};

/* Starts as {0}. */
struct run_list {
    struct run *items;
    size_t count, capacity;
};

void run_list_done(struct run_list *runs);

/* Adds one run, if it is there. A NULL `run_id` means the run in which an attempt started last. */
bool runs_find(struct database *database, const char *job, const char *run_id, struct run_list *runs);
bool runs_find_id(struct database *database, const char *job, int64_t id, struct run_list *runs);

/* Adds the runs with an id below `before_id`, highest first. A NULL `job` means every job. */
void runs_list(struct database *database, const char *job, int64_t before_id, int64_t limit,
               struct run_list *runs);

/* Adds the runs that were heard from at or after that time on the sink's wall clock. */
void runs_list_recent(struct database *database, int64_t since_ms, struct run_list *runs);
