/* Divides a window of time among the states. It reads nothing.
 *
 * Looks at a tree say what it waits for, but they are few. The scheduler's counters say exactly how long it
 * ran and queued, but not what it did otherwise. So the counters give the active time, and the looks divide
 * the rest. Take a second in which one thread ran for 200 ms and queued for 100 ms:
 *
 *   looks    runnable 100 ms | network 600 ms        | sleep 300 ms
 *   result   running 200, cpu_wait 100 | network 467 | sleep 233
 *
 * Several threads can be active at once, so their sum is first divided by how many the looks found runnable.
 */
#pragma once

#include "core/base/macros.h"
#include "core/model/wall_state.h"

/* Starts as {0}. */
struct wait_split {
    int64_t total_ns[WALL_STATES];

    /* The open window. A look that found the tree runnable counts under WALL_RUNNING. */
    int64_t seen_ns[WALL_STATES];
    double thread_ns, process_ns; /* the runnable time, weighted by how many were */
    unsigned looks;

    unsigned runnable_streak;           /* looks in a row that found it runnable */
    enum wall_state last_wait;          /* WALL_RUNNING until a look has found a wait */
    float mean_threads, mean_processes; /* that were runnable, in the last window that saw any */
    int64_t credit_ns; /* active time that the counters have given beyond what the looks saw */
    int64_t gc_ns;     /* pauses that are known and have not been placed yet */
};

/* What the counters have added during the window. */
struct window_counts {
    int64_t cpu_ns;                       /* of the whole tree */
    int64_t run_ns, queue_ns, busiest_ns; /* of the threads that were followed */
    int64_t gc_ns, throttled_ns;
};

struct split_look {
    enum wall_state state;
    unsigned threads, processes; /* that are runnable */
};

/* Adds the time between two looks to the window, half for each. */
void wait_split_add(struct wait_split *split, struct split_look from, struct split_look to, int64_t span_ns);

int64_t wait_split_window_ns(const struct wait_split *split);

/* Moves all of the window's time into the totals. */
void wait_split_close(struct wait_split *split, const struct window_counts *counts);
