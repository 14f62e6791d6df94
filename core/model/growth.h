/* Tells a leak from a start-up ramp, a compiler's phases, a cache that fills or a collector's sawtooth, in
 * constant space and time.
 *
 * We keep the lowest reading in each slice of time, and fit a line to these floors. A leak keeps close to
 * that line up to the present. Healthy growth bends, or levels off.
 *
 *       a leak        /|/        a cache     ________       a compiler         /
 *                /|/|/                    __/                           ______/
 *           /|/|/                       _/                           __/
 *        /|/                           /                            /
 */
#pragma once

#include "core/base/macros.h"

#define GROWTH_SLICES 24
#define GROWTH_SPAN_MAX_S 86400 /* about how far back the slices reach */

struct growth_slice {
    int64_t time_ns, bytes; /* of the lowest reading */
    int64_t fall_bytes;     /* the largest fall from one reading to the next */
};

/* Starts as {0}. Slices widen as the attempt ages, until they cover its last day. */
struct growth {
    struct growth_slice *slices; /* NULL while all readings have been the same, as an idle worker's are */
    struct growth_slice open;
    size_t count;
    int64_t level_since_ns, open_since_ns; /* when the first of such equal slices began, and the open one */
    unsigned readings, doublings;          /* a slice takes 2^doublings readings */

    int64_t last_bytes;
    bool falling;                              /* memory fell, and has hardly risen since */
    int64_t before_fall_ns, before_fall_bytes; /* the last reading taken while not `falling` */
};

void growth_done(struct growth *growth);

void growth_observe(struct growth *growth, int64_t now_ns, int64_t bytes);

/* Gives 0 unless the growth is steady. Returns false while there are too few readings to tell. */
bool growth_rate(const struct growth *growth, int64_t *ret_bytes_per_second);
