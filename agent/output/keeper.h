/* The output that writes the state directory. It passes each report on to the lanes that push only once it
 * is on disk, so a receiver never holds what the local journal lacks, and a kill loses nothing unsent. */
#pragma once

#include "agent/output/lane.h"
#include "agent/output/spool.h"

struct route {
    struct destination destination;
    struct spool spool;
    struct lane *lane;
};

extern const struct output_type keeper_output;

/* `state_dir` is as for state_dir_open. The routes and the tally must outlive the output. */
void *keeper_new(const char *state_dir, int64_t limit_bytes, struct route *routes, size_t route_count,
                 struct output_tally *tally);
