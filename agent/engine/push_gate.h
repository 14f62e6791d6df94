/* Holds each report back from the receivers until the state directory has been written. If that directory
 * hangs, as a lost NFS server makes it do, the reports go to the receivers without it. No report is passed on
 * twice, or after a later one of its attempt. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"
#include "core/base/clock.h"

/* A state directory that keeps a report waiting for longer than this counts as hung. */
#define PUSH_GATE_PATIENCE_NS (5 * NS_PER_S)

struct push_output {
    struct destination destination;
    struct spool spool;
    struct output_thread *thread;
};

struct push_gate {
    struct push_output *pushes;
    size_t push_count;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    struct update *held;
    int64_t waiting_since_ns; /* 0 when nothing waits for the state directory */
    bool complained;
};

/* The pushes must outlive it. */
void push_gate_init(struct push_gate *gate, struct push_output *pushes, size_t push_count);
void push_gate_done(struct push_gate *gate);

/* For updates on their way to the state directory. Passes them on at once if it hangs. */
void push_gate_hold(struct push_gate *gate, const struct update *updates);

/* For updates that have been written, or could not be. */
void push_gate_release(struct push_gate *gate, const struct update *updates);

/* Waits for all that is held to be released, and at the deadline passes on what is left. */
void push_gate_drain(struct push_gate *gate, int64_t deadline_ns);
