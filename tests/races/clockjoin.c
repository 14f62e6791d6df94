/* ThreadSanitizer does not know that pthread_clockjoin_np joins a thread, so it would report everything after
 * the join as a race. This replaces the call with pthread_timedjoin_np, which it does know. */
#include <pthread.h>

#include "core/base/clock.h"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int pthread_clockjoin_np(pthread_t thread, void **ret, clockid_t clock, const struct timespec *deadline) {
    int64_t left_ns = deadline->tv_sec * NS_PER_S + deadline->tv_nsec - clock_read_ns(clock);
    struct timespec wall_deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + left_ns);
    return pthread_timedjoin_np(thread, ret, &wall_deadline);
}
