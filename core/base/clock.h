#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Returns -1 if the clock cannot be read, which happens only to the CPU clock of another process. */
static inline int64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    return clock_gettime(clock, &now) < 0 ? -1 : now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Every deadline in the project is on this clock. */
static inline int64_t clock_monotonic_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_wall_ms(void) {
    return clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
}

static inline struct timespec clock_timespec(int64_t ns) {
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

/* The time left until a deadline, for ppoll and the like; zero once it has passed. */
static inline struct timespec clock_until(int64_t deadline_ns) {
    int64_t left_ns = deadline_ns - clock_monotonic_ns();
    return clock_timespec(left_ns > 0 ? left_ns : 0);
}
