/* A command that is given no run id puts every execution into the one run whose id is "". This cuts such a
 * run into parts, one for each execution. A part ends where none of it is running, and either a worker that
 * exited 0 starts again or an hour has passed:
 *
 *   w0   [--ok--]  [-fail-] [--ok--]      [--ok--]
 *   w1     [-ok-]    [-----ok-----]                  ...an hour...  [--ok--]
 *        '-part-'  '------part-----'      '-part-'                  '-part-'
 *
 * A cut depends on no attempt that starts after it, so a store can cut again from the start of any part. */
#pragma once

#include "core/model/report.h"

#define RUN_CUT_GAP_MS 3600000

/* Starts as {0}. */
struct run_cutter {
    struct cut_attempt *items;
    size_t count, capacity;
};

/* The attempts that started from `started_ms` to `last_started_ms`. */
struct run_part {
    int64_t started_ms, last_started_ms;
    int64_t rank_ms;                   /* the highest of its attempts' */
    int64_t first_number, last_number; /* the lowest and the highest */
    int64_t attempts;
    bool running;
};

/* Starts as {0}. Oldest first. */
struct run_parts {
    struct run_part *items;
    size_t count, capacity;
};

void run_parts_done(struct run_parts *parts);

/* Takes the latest report of each attempt, in any order, and keeps nothing of it. `state` says whether the
 * attempt is lost. The rank and the number are the caller's own. */
void run_cutter_add(struct run_cutter *cutter, const struct report *report, enum report_state state,
                    int64_t rank_ms, int64_t number);

/* Adds the parts, and empties the cutter. Without `cut`, as for a run that has an id, there is one. */
void run_cutter_finish(struct run_cutter *cutter, bool cut, struct run_parts *ret);

/* How much of a run with no id a reader wants. It says nothing about a run that has one. */
struct part_choice {
    enum {
        PART_ALL,
        PART_LATEST,
        PART_AT, /* the one that started at `at_ms`, or in which attempts were starting then */
    } kind;
    int64_t at_ms;
};

/* Returns NULL if there is no such part. `choice` is not PART_ALL. */
const struct run_part *run_parts_choose(const struct run_parts *parts, struct part_choice choice);

static inline bool run_part_holds(const struct run_part *part, int64_t started_ms) {
    return started_ms >= part->started_ms && started_ms <= part->last_started_ms;
}
