/* Prometheus remote write 1.0. */
#pragma once

#include "core/base/error.h"
#include "core/model/report.h"

/* The request's headers; ends with NULL. */
extern const char *const remote_write_headers[];

/* One worker at one moment. */
struct remote_write_step {
    const struct report_list *attempts; /* their series are summed */
    const struct report_list *before;   /* the attempts that were last written */
    const char *sink;                   /* the value of a `sink` label, or NULL for none */
    int64_t time_ms;

    /* If this is not 0, the samples of the latest attempt's gauges are written too, dated after it. No sample
     * of the worker that the receiver may have can be later. */
    int64_t after_ms;
};

/* Appends a sample of each series to a message, which starts empty. A gauge that the worker had before and
 * has no longer gets a stale marker. Totals never do, so that a finished job's can still be queried. Returns
 * the number of samples. */
size_t remote_write_add(const struct remote_write_step *step, struct buffer *message);

/* Appends the request's body. Loads snappy on first use, since that brings in the C++ runtime. */
int remote_write_compress(const struct buffer *message, struct buffer *body, struct error *error);
