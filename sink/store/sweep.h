/* Thins one attempt's history, inside a transaction of the writer. */
#pragma once

#include "sink/store/layouts.h"

struct swept_attempt {
    int64_t run, number;
    uint64_t seed;     /* of its rows' checksums */
    int64_t newest_ms; /* the position of its newest report */
};

/* Deletes the points that have expired, and gives their extremes to the points that follow them. Layouts that
 * only they used go too, and the cache is then cleared. */
void sweep_history(struct layout_cache *layouts, const struct swept_attempt *attempt);
