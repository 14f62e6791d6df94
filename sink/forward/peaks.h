/* A round of forwarding sends a worker's latest report, which would pass over what its gauges did since the
 * round before. This finds those extremes in the history. */
#pragma once

#include "sink/store/scan.h"

/* Gives a report of `scan`'s present run, as its samples, the highest and the lowest value of each gauge
 * since `sent`, where they lie beyond both reports. `sent` is the attempt's report that was forwarded last;
 * if it is NULL, the history counts from `since_ms`. The caller releases the samples. */
void forward_find_peaks(struct scan *scan, struct report *report, const struct report *sent,
                        int64_t since_ms);
