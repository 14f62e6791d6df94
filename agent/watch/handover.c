#include "agent/watch/handover.h"

#include <signal.h>

#define RETRY_NS (20 * NS_PER_MS)

bool handover_wait(int64_t deadline_ns) {
    if (clock_monotonic_ns() >= deadline_ns)
        return false;
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    sigset_t pending;
    sigpending(&pending);
    return !sigismember(&pending, SIGTERM) && !sigismember(&pending, SIGINT);
}
