/* What a database of time series must be told to bring one worker from its last push to the present. Remote
 * write and OTLP encode the same points. */
#pragma once

#include "core/format/prometheus/prometheus.h"

/* One worker at one moment. */
struct worker_step {
    const struct report_list *attempts; /* oldest first; their series are summed */
    const struct report_list *before;   /* the attempts that were last written */
    const char *sink;                   /* the value of a `sink` label, or NULL for none */
    int64_t time_ms;

    /* If this is not 0, the samples of the latest attempt's gauges are written too, dated after it. No sample
     * of the worker that the receiver may have can be later. */
    int64_t after_ms;

    /* Set if it is not known what was last written. The worker may then have been written as it was before
     * its latest attempt began. */
    bool before_unknown;
};

struct step_point {
    const struct prometheus_sample *series;
    int64_t time_ms;
    const struct value *value; /* NULL where the series ends */
};

/* Visits a point of each series, and each series' points in the order of their times. A series that the
 * worker had before and has no longer gets a point that ends it: the gauges of a worker that has exited, or
 * all series under labels that have changed. The totals of a worker that has exited do not end, so that they
 * can still be queried. */
void worker_step_visit(const struct worker_step *step,
                       void (*visit)(void *context, const struct step_point *point), void *context);
