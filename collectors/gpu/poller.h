/* Keeps a recent reading of the host's GPUs for all workers, and takes the next on another thread. Only the
 * sampling thread calls these. */
#pragma once

#include "collectors/gpu/reading.h"

/* Collects a reading that has ended, and starts one that is due. Returns true if the GPUs' users or the
 * trouble have changed. Call it once a sample. */
bool gpu_poller_advance(void);

/* Valid until the next gpu_poller_advance. Until the first reading has ended, it is {0}. */
const struct gpu_reading *gpu_poller_latest(void);

/* The reading in progress, if it ends by the deadline; otherwise NULL. Valid as the latest is. */
const struct gpu_reading *gpu_poller_await(int64_t deadline_ns);

/* Why the latest reading is out of date, or NULL. */
const char *gpu_poller_delay(void);
