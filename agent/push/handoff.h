/* Holds each report back from the receivers until the state directory has been written. If that directory
 * hangs, as a lost NFS server makes it do, the reports go to the receivers without it. No report is passed on
 * twice, or after a later one of its attempt. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"
#include "core/base/clock.h"

/* A state directory that keeps a report waiting for longer than this counts as hung. */
#define HANDOFF_PATIENCE_NS (5 * NS_PER_S)

struct route {
    struct destination destination;
    struct spool spool;
    struct output_thread *lane;
};

struct handoff {
    struct route *routes;
    size_t route_count;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    struct update *held;
    int64_t waiting_since_ns; /* 0 when nothing waits for the state directory */
    bool complained;
};

/* The routes must outlive it. */
void handoff_init(struct handoff *handoff, struct route *routes, size_t route_count);
void handoff_done(struct handoff *handoff);

/* For updates on their way to the state directory. Passes them on at once if it hangs. */
void handoff_hold(struct handoff *handoff, const struct update *updates);

/* For updates that have been written, or could not be. */
void handoff_release(struct handoff *handoff, const struct update *updates);

/* Waits for all that is held to be released, and at the deadline passes on what is left. */
void handoff_drain(struct handoff *handoff, int64_t deadline_ns);
