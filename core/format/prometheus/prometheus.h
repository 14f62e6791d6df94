/* Reports under Prometheus's names, as samples or as text. docs/reading.md lists the rules. There is one
 * series a worker, with its attempts merged as in a job's totals. The result is valid whatever the workers
 * have called their series and labels. */
#pragma once

#include "core/model/report.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* What becomes of the gauges of a worker that no longer runs. */
enum prometheus_gauges {
    PROMETHEUS_LIVE_GAUGES, /* left out, so that a query can sum the rest: for scrapes and remote write */
    PROMETHEUS_LAST_GAUGES, /* its last values stay: for a record of the run */
};

/* Appends the whole text. A report whose `worker` is "" stands for no worker: it gets no proctally_worker_*
 * series, and any name that is "" gets no label. A program can add its own series to the list that way. */
void prometheus_write(const struct report_list *reports, enum prometheus_gauges gauges, struct buffer *out);

/* A walk over the samples, a metric at a time. It takes 8 bytes a sample, and borrows the reports,
 * which must outlive it. The list itself may be freed at once. */
struct prometheus_walk;

struct prometheus_walk *prometheus_walk_new(const struct report_list *reports, enum prometheus_gauges gauges);
void prometheus_walk_free(struct prometheus_walk *walk);
DEFINE_CLEANUP(struct prometheus_walk *, prometheus_walk_free)

struct prometheus_sample {
    const char *name;       /* with _sum or _count, for those parts of a summary */
    struct text_map labels; /* sorted, none empty, and without __name__; a view, not to be changed */
    struct value value;
    bool gauge;                  /* it may fall: a gauge or a quantile */
    const char *key;             /* of the series that it comes from, or NULL */
    double divisor;              /* of that series' values, to give seconds; otherwise 1 */
    const struct report *report; /* the attempt that speaks for its worker */

    /* Of the metric that it belongs to. */
    const char *metric, *help;
    enum series_kind kind;
    const struct sketch *sketch; /* with a summary's count, which is its last sample; otherwise NULL */
};

/* Returns NULL at the end. The sample is valid until the next call. */
const struct prometheus_sample *prometheus_walk_next(struct prometheus_walk *walk);

/* Appends whole lines of text until `out` holds `length` bytes or more. Returns false once it has appended
 * the last. For a reply that is sent in pieces. */
bool prometheus_walk_text(struct prometheus_walk *walk, size_t length, struct buffer *out);
