/* What the workers of a run should request next time, from what their attempts used. */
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
    struct sized cores, memory, jvm_heap;
    double whole_cores; /* for schedulers that take no fractions */

    /* Requested and never used, over the attempts that had a request. */
    double requested_core_seconds, unused_core_seconds;
    double requested_bytes, unused_bytes; /* summed over the workers */

    /* Attempts that failed or were lost, and that another one followed. */
    size_t retries;
    double retry_cpu_ns, retry_elapsed_ms;

    struct text_list notes;
    bool thin; /* a note says why the data is too thin to trust */
};

/* `reports` holds one attempt or more, all of one run. */
void sizing_compute(const struct report_list *reports, double headroom, struct sizing *ret);
void sizing_done(struct sizing *sizing);
