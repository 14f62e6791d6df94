/* Where an attempt's time went: the series wall_ns{state} as shares. */
#pragma once

#include "core/base/buffer.h"
#include "core/model/series.h"

#define TIME_RUNNING "running"

/* Starts as {0}. `running` comes first, and then the waits from the longest down. A state that took no time
 * is left out, so the list is empty when nothing was measured. */
struct time_shares {
    struct time_share {
        char *state;
        double ns, share;
    } * items;
    size_t count, capacity;
};

void time_shares_done(struct time_shares *shares);

/* From the counters of a report or of totals. With `earlier`, the counters of an older report of the same
 * attempt, the shares are of the time between the two. */
void time_shares_compute(const struct series_map *counters, const struct series_map *earlier,
                         struct time_shares *ret);

/* The longest state other than `running`, or NULL. */
const struct time_share *time_shares_longest_wait(const struct time_shares *shares);

/* Appends "12% running, 70% network, 18% sleep". A share that rounds to 0 is left out. */
void time_shares_describe(const struct time_shares *shares, struct buffer *out);
