/* The memory that the launcher, the sampler and the not yet started command share. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "agent/run/launcher.h"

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
