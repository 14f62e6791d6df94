/* What the receivers that store time series have in common: each report becomes one point of each of its
 * worker's series, and a worker's points must have rising times. */
#pragma once

#include "agent/push/receiver.h"
#include "core/format/prometheus/worker_step.h"

/* Calls `add` for each of the push's reports. `timestamps` starts empty, and gets each worker's last time. */
void time_series_encode(const struct push *push, size_t (*add)(const struct worker_step *, struct buffer *),
                        struct buffer *message, struct series_map *timestamps);

/* Call it once the receiver has accepted the push. */
void time_series_note_accepted(struct push *push, const struct series_map *timestamps);
