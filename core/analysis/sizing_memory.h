/* Within sizing.c: the memory and the JVM heap that a worker should request. */
#pragma once

#include "core/analysis/sizing_result.h"

/* The most that an attempt had and still ran short of. NAN where none did. */
struct shortage {
    double memory_bytes, heap_bytes;
};

/* Sets `memory`, `room_bytes`, `jvm_heap` and `jvm_direct_bytes`. */
void sizing_compute_memory(const struct report_list *attempts, struct shortage shortage,
                           struct sizing *sizing);
