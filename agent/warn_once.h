/* Warns of a failure once, however often the failure repeats. */
#pragma once

#include "core/base/clock.h"
#include "core/base/log.h"

/* A warning is given again only if its failure has stayed away for this long. */
#define WARNING_REPEAT_AFTER_NS (600 * NS_PER_S)

/* One for each kind of failure. Starts as {0}. */
struct warning {
    bool given;
    int64_t failed_ns; /* the last time */
};

#define warn_once(warning, ...) \
    do { \
        (warning)->failed_ns = clock_monotonic_ns(); \
        log_complain(&(warning)->given, __VA_ARGS__); \
    } while (0)

static inline void warning_note_success(struct warning *warning) {
    if (warning->given && clock_monotonic_ns() - warning->failed_ns > WARNING_REPEAT_AFTER_NS)
        warning->given = false;
}
