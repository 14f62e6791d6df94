/* What a scheduler and a launcher say of one worker. */
#pragma once

#include "core/base/map.h"

/* Starts as {0}. The texts are as the variables had them: of any length, and perhaps not UTF-8. */
struct placement {
    char *run_id, *worker;   /* NULL where nothing gives one */
    struct text_map details; /* for a report's `scheduler` */

    /* The worker's part of the allocation; 0 where it is not known. */
    int64_t millicores, memory_bytes;

    /* Names that part. Every process that a script starts inherits the same variables, so several workers
     * can have one share between them. NULL if nothing says that it is shared. */
    char *share;

    bool by_mpirun; /* a launcher started it, whatever task the scheduler thinks that it is */
};

void placement_done(struct placement *placement);

/* A NULL value removes the detail. */
void placement_set_detail(struct placement *placement, const char *name, const char *value);

/* Puts "PREFIX." before the worker's name. */
void placement_prefix_worker(struct placement *placement, const char *prefix);
