/* One warning for each spell of trouble. */
#pragma once

#include "core/base/clock.h"
#include "core/base/log.h"

/* Trouble that comes and goes is one spell, until it has stayed away this long. */
#define WARNING_REPEAT_AFTER_NS (600 * NS_PER_S)

/* Starts as {0}. */
struct warning {
    bool complained;
    int64_t last_ns;
};

#define warn_once(warning, ...) \
    do { \
        (warning)->last_ns = clock_monotonic_ns(); \
        log_complain(&(warning)->complained, __VA_ARGS__); \
    } while (0)

/* Notes a success. */
static inline void warning_note_success(struct warning *warning) {
    if (warning->complained && clock_monotonic_ns() - warning->last_ns > WARNING_REPEAT_AFTER_NS)
        warning->complained = false;
}
