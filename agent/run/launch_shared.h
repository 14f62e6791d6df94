/* The memory that the launcher, the sampler and the not yet started command share. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "agent/tree/tree.h"
#include "core/model/report.h"

struct launch_status {
    struct reaped reaped;
    bool over;        /* the command has ended, and the wait for its descendants too */
    bool exec_failed; /* it never started, and the user has been told */
    struct report_exit exit;
};

struct launch_shared {
    sem_t prepared; /* the command waits here for the launcher */
    sem_t gate;     /* and then here for the sampler, if it is held */
    sem_t over;     /* the sampler sleeps here */
    atomic_bool held;
    atomic_bool exec_failed;
    _Atomic int64_t exit_promised_ns;

    atomic_uint version; /* odd while the launcher is changing `status` */
    struct launch_status status;
};

/* Lets a held command start. Returns false if it was not held, or is no longer. */
static inline bool launch_shared_release(struct launch_shared *shared) {
    bool held = atomic_exchange(&shared->held, false);
    sem_post(&shared->gate);
    return held;
}

/* The launcher brackets each change of `status` with two calls of this. */
static inline void launch_shared_mark_change(struct launch_shared *shared) {
    atomic_thread_fence(memory_order_seq_cst);
    shared->version++;
    atomic_thread_fence(memory_order_seq_cst);
}

/* What the sampler is given. */
struct launch {
    pid_t command, reaper;
    pid_t witness;           /* 0 without one */
    int64_t forked_ns;       /* monotonic */
    struct pid_list foreign; /* children that the agent was started with */
    struct launch_shared *shared;
};

/* Lets a held command start. Returns false if that took too long, and the command has started already. */
bool launch_release(struct launch *launch);

/* Sleeps until the deadline, or until the launch is over. Returns whether it slept until the deadline. */
bool launch_wait(struct launch *launch, int64_t deadline_ns);

/* Leaves `status` as it was, but for `reaped.busy`, if a child is being reaped just now. */
void launch_read(struct launch *launch, struct launch_status *status);

/* Says when the sampler will have ended. Shortly after that, it is killed. */
void launch_promise_exit(struct launch *launch, int64_t deadline_ns);
