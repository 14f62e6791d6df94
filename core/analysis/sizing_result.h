/* What sizing.h works out. */
#pragma once

#include "core/model/report.h"

/* Figures are NAN where nothing was measured. */
struct sized {
    double used;      /* millicores or bytes */
    double request;   /* for one worker, with headroom, rounded up */
    double requested; /* the most that a worker did ask for */
    char *basis;      /* what `used` rests on */
};

/* Starts as {0}. */
struct sizing {
    const struct report *of_run; /* one of those that were given, for the names of its job and run */
    size_t workers, attempts;
    double headroom;
    size_t runs;    /* that it covers (sizing_runs.h), or 0 if only one was asked for */
    size_t at_once; /* the workers to ask for: see sizing_count.h */
    struct sized cores, memory, jvm_heap;
    size_t gpus;             /* the most that one worker used */
    struct sized gpu_memory; /* on each of them */
    double jvm_direct_bytes; /* the limit on direct buffers that must go with the heap; 0 if none must */
    double room_bytes;       /* the part of the memory request that is for code and for the kernel */
    double whole_cores;      /* for schedulers that take no fractions */
    bool spark;              /* the JVM is Spark's, whose heap is set by its own options */

    /* Requested and never used, over the attempts that had a request. */
    double requested_core_seconds, unused_core_seconds;
    double requested_bytes, unused_bytes; /* summed over the workers */

    /* Attempts that failed or were lost, and that another one followed. */
    size_t retries;
    double retry_cpu_ns, retry_elapsed_ms;

    struct text_list notes;
    bool thin; /* a note says why the data is too thin to trust, and what to do about it */
};

#define sizing_add_note(sizing, ...) APPEND(&(sizing)->notes, xasprintf(__VA_ARGS__))
#define sizing_add_doubt(sizing, ...) (sizing_add_note((sizing), __VA_ARGS__), (sizing)->thin = true)
