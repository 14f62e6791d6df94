/* One look at all of the host's GPUs. It can block, so poller.h takes it on another thread. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"

/* One process on one GPU. */
struct gpu_user {
    pid_t pid;
    unsigned gpu;         /* NVML's index, as nvidia-smi shows it */
    bool listed;          /* false for a process that has left the GPU, and has only its last busy time */
    int64_t memory_bytes; /* -1 if the driver does not say */
    int64_t busy_ns;      /* in its GPU's window */
};

struct gpu_reading {
    int64_t time_ns, span_ns; /* monotonic; the span is since the reading before, or 0 */
    int64_t cost_ns;          /* of CPU time, once the library has started */
    int status;               /* as from nvml_open */
    struct error trouble;     /* why some or all users may be missing; "" if none is */

    /* Sorted by PID, and then by GPU. */
    struct gpu_user *items;
    size_t count, capacity;

    /* By NVML's index. */
    struct gpu_device {
        int64_t
            window_ns; /* the time that this reading's busy times cover; 0 while the driver has no sample */
        bool failed;   /* its users are not known */
        const char *busy_unknown; /* why no busy time is known, or NULL */
    } * devices;
    unsigned device_count;
};

/* `ret` starts as {0}. Only one thread at a time may call it. */
void gpu_reading_take(struct gpu_reading *ret);
void gpu_reading_done(struct gpu_reading *reading);

/* The first entry of a process, or NULL. Its entries for other GPUs follow. */
const struct gpu_user *gpu_reading_find(const struct gpu_reading *reading, pid_t pid);
