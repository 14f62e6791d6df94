/* The sampler's side of the shared memory. */
#include "agent/run/launch_shared.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>

#include "core/base/clock.h"

#define READ_TRIES 20

bool launch_release(struct launch *launch) {
    assert(launch);
    return launch_shared_release(launch->shared);
}

bool launch_wait(struct launch *launch, int64_t deadline_ns) {
    assert(launch);
    struct timespec until = clock_timespec(deadline_ns);
    return sem_clockwait(&launch->shared->over, CLOCK_MONOTONIC, &until) < 0 && errno == ETIMEDOUT;
}

void launch_read(struct launch *launch, struct launch_status *status) {
    assert(launch && status);
    struct launch_shared *shared = launch->shared;
    for (int try = 0; try < READ_TRIES; try++, sched_yield()) {
        unsigned version = shared->version;
        struct launch_status copy = shared->status;
        atomic_thread_fence(memory_order_seq_cst);
        if (version % 2 == 0 && version == shared->version) {
            *status = copy;
            status->exec_failed = shared->exec_failed;
            return;
        }
    }
    status->reaped.busy = true;
}

void launch_promise_exit(struct launch *launch, int64_t deadline_ns) {
    assert(launch);
    launch->shared->exit_promised_ns = deadline_ns;
}
