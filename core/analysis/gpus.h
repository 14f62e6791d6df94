/* The GPUs in one report. */
#pragma once

#include "core/model/report.h"

#define RESOURCE_GPU_MEMORY "gpu:memory" /* on each GPU that the worker uses */

/* Starts as {0}. In the order of their numbers. Figures are NAN where they were not measured. */
struct gpu_list {
    struct gpu_figures {
        int index;
        double memory_bytes, peak_bytes, busy_ns, held_ns;
        double requested_bytes; /* by gpu/N:memory and gpu:memory together */
        bool bound;             /* the request has gpu/N:memory */
        bool peak_approximate, busy_approximate;
    } * items;
    size_t count, capacity;
};

void gpu_list_done(struct gpu_list *gpus);

/* Those that the attempt has used. */
void gpu_list_of(const struct report *report, struct gpu_list *ret);

/* The part of the time that GPUs were held in which they were busy, from 0 to 1, or NAN. With `earlier`, the
 * counters of an older report of the same attempt, it is of the time between the two. */
double gpu_busy_share(const struct series_map *counters, const struct series_map *earlier);

/* The memory requested, over all GPUs; or NAN. */
double gpu_requested_bytes(const struct report *report);

/* Adds the GPU entries of the report's request that its peaks are over to `exceeded`. */
void gpu_check_request(struct report *report);
