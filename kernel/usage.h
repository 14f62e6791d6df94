/* The CPU time and I/O that the kernel counts for every process. */
#pragma once

#include "core/base/macros.h"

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
    USAGE_FIELDS,
};

#define USAGE_FIRST_IO USAGE_READ_BYTES

struct usage {
    int64_t of[USAGE_FIELDS];
};
