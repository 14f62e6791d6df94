/* Holds each report back from the pushers until the journal writer has written it. If the state directory
 * hangs, as it does when an NFS server is gone, the gate passes the reports on unwritten. No report is passed
 * on twice, or after a later report of its attempt. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"
#include "core/base/clock.h"

/* A state directory that keeps a report waiting for longer than this counts as hung. */
#define PUSH_GATE_WAIT_MAX_NS (5 * NS_PER_S)

struct push_gate {
    /* threads[i] runs the pusher that uses spools[i]. */
    struct output_thread *const *threads;
    struct spool *spools;
    size_t pusher_count;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    struct held_update *held; /* a table, by name */
    int64_t waiting_since_ns; /* 0 when nothing waits for the state directory */
    bool warned;
};

/* The two arrays must outlive the gate. */
void push_gate_init(struct push_gate *gate, struct output_thread *const *threads, struct spool *spools,
                    size_t pusher_count);
void push_gate_done(struct push_gate *gate);

/* Takes updates that are on their way to the state directory. If that hangs, they are passed on at once. */
void push_gate_hold(struct push_gate *gate, const struct update_list *updates);

/* Passes on updates that the journal writer has written, or has failed to write. */
void push_gate_release(struct push_gate *gate, const struct update_list *updates);

/* Waits until every held update is released. At the deadline it passes on those that are left. */
void push_gate_drain(struct push_gate *gate, int64_t deadline_ns);
