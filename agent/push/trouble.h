/* One warning for each spell of trouble. */
#pragma once

#include "core/base/clock.h"
#include "core/base/log.h"

/* Trouble that comes and goes is one spell, until it has stayed away this long. */
#define TROUBLE_CALM_NS (600 * NS_PER_S)

/* Starts as {0}. */
struct trouble {
    bool complained;
    int64_t last_ns;
};

#define trouble_warn(trouble, ...) \
    do { \
        (trouble)->last_ns = clock_monotonic_ns(); \
        log_complain(&(trouble)->complained, __VA_ARGS__); \
    } while (0)

/* Notes a success. */
static inline void trouble_ease(struct trouble *trouble) {
    if (trouble->complained && clock_monotonic_ns() - trouble->last_ns > TROUBLE_CALM_NS)
        trouble->complained = false;
}
