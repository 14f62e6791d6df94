/* Finds a run among those of its job, with the runs on either side of it.
 *
 * A run's name within its job is what follows the '@' of its ref: "monday", "2026-12-25T02:00:00.412Z" or
 * "array:4711". */
#pragma once

#include "core/query/run_rows.h"

/* For the caller to free. */
char *run_row_name(const struct run_row *row);

/* Starts as {0}. Each of the lists has one row or none. */
struct run_lookup {
    struct row_finder finder; /* for a task of an array, it finds that array's tasks */
    char *array_id;
    struct run_rows newer, found, older;
};

void run_lookup_done(struct run_lookup *lookup);

/* Returns -ENOENT if the job has no such run, or the index's status. The cost follows the newer runs. */
int run_lookup(struct run_index *index, const char *job, const char *name, struct run_lookup *ret);
