/* A thread runs one output on a thread of its own, behind a queue of its own. Reports are cumulative, so the
 * queue holds only the latest of each attempt, and an output that falls behind skips ahead. */
#pragma once

#include <uthash.h>

#include "agent/state/journal.h"

/* A table of these is walked through `hh.next`, in the order that their attempts were first queued. */
struct update {
    struct journal_name name;
    struct packed_report *report;
    int64_t first_seq; /* of the earliest report that this one replaced in a queue */
    bool journaled;    /* it can be read back from the state directory */
    UT_hash_handle hh;
};

/* Shared by all of an agent's outputs. */
struct output_counters {
    _Atomic int64_t push_failures, dropped_reports;
};

struct output_type {
    /* Takes what has been queued, which may be nothing. Returns when it wants to be called again even if
     * nothing is, or 0. After a call with `closing`, only a time before the deadline is honoured. */
    int64_t (*work)(void *output, struct update *updates, bool closing);

    /* The thread's last act. */
    void (*free)(void *output);
};

struct output_thread;

/* The thread sleeps until the first output_thread_submit or output_thread_close. */
struct output_thread *output_thread_start(const struct output_type *type, void *output,
                                          struct output_counters *counters);

/* Queues copies of a table of updates, which may be empty. */
void output_thread_submit(struct output_thread *thread, const struct update *updates);

/* Tells the output to finish. */
void output_thread_close(struct output_thread *thread, int64_t deadline_ns);

/* Frees a closed thread once its output has finished. If that is not by the deadline it returns false, and
 * whatever the output uses must be left as it is. */
bool output_thread_join(struct output_thread *thread, int64_t deadline_ns);

/* Puts a copy of `update` in a table, over any of the same attempt. A table starts as NULL. */
void updates_put(struct update **table, const struct update *update);
void updates_remove(struct update **table, struct update *update);
void updates_free(struct update *table);
