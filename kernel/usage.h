/* The CPU time, I/O and page faults that the kernel counts for every process. */
#pragma once

#include "core/base/macros.h"

/* Checkpoints store these by position, so a new one goes last. */
enum usage_field {
    USAGE_CPU_NS,
    USAGE_USER_NS, /* these two are sampled by the scheduler's tick, so only their ratio is used */
    USAGE_SYSTEM_NS,
    USAGE_READ_BYTES,
    USAGE_WRITE_BYTES,
    USAGE_READ_OPS,
    USAGE_WRITE_OPS,
    USAGE_DISK_READ_BYTES,
    USAGE_DISK_WRITE_BYTES,
    USAGE_DISK_CANCELLED_BYTES,
    USAGE_MAJOR_FAULTS,
    USAGE_MINOR_FAULTS,
    USAGE_FIELDS,
};

#define USAGE_FIRST_IO USAGE_READ_BYTES
#define USAGE_AFTER_IO USAGE_MAJOR_FAULTS

struct usage {
    int64_t of[USAGE_FIELDS];
};

/* The bytes and calls of reads and writes alone: the four fields from USAGE_FIRST_IO on. */
#define TRAFFIC_FIELDS 4

struct traffic {
    int64_t of[TRAFFIC_FIELDS];
};
