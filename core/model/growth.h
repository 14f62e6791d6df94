/* Tells steady growth of memory from a start-up ramp, a single step or a collector's sawtooth, in constant
 * space and time. */
#pragma once

#include "core/base/macros.h"

#define GROWTH_SLICES 24
#define GROWTH_SPAN_MAX_S 86400 /* about how far back the slices reach */

/* Starts as {0}. It keeps the lowest reading in each slice of time. Slices widen as the attempt ages, until
 * they cover its last day. */
struct growth {
    struct growth_point {
        int64_t time_ns, bytes;
    } floors[GROWTH_SLICES], open;
    size_t count;
    int64_t open_since_ns;
    unsigned readings, doublings; /* a slice takes 2^doublings readings */
};

void growth_observe(struct growth *growth, int64_t now_ns, int64_t bytes);

/* Gives 0 unless the growth is steady. Returns false while there are too few readings to tell. */
bool growth_rate(const struct growth *growth, int64_t *ret_bytes_per_second);
