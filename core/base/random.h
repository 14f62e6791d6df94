#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

/* For ids and jitter. Linux fills a request this small whole or, before its pool is ready, waits. */
static inline uint64_t random_u64(void) {
    uint64_t value;
    if (getentropy(&value, sizeof(value)) < 0)
        abort();
    return value;
}
