/* A protocol that reports are pushed in. The pusher does the rest: batches, retries and the spool. */
#pragma once

#include "core/http/batch.h"
#include "core/model/packed_report.h"

/* One report in a request. */
struct push_item {
    struct packed_report *report;
    struct packed_report *previous; /* the attempt's report before it, if known and the receiver is ordered */

    /* For the pusher. */
    struct backlog_entry *entry;
    bool latest; /* the entry has no later report */
};

/* One request. The receiver makes it with batch_request_send, and fills in the members after `notes`. */
struct push {
    struct batch_request *request; /* its `error` also says why any reports were refused */
    const char *url;               /* as it was configured */
    const struct push_item *items;
    size_t count;
    struct series_map *notes; /* the receiver's own, kept from one push to the next */

    size_t refused;  /* reports that were refused within a push that was accepted */
    bool no_verdict; /* a refusal says nothing about the reports themselves, so they may be accepted later */
    bool remarked;   /* it was accepted with a reservation, which the request's `error` describes */
    int64_t rejected_points; /* parts of reports, within a push that was accepted */
};

struct receiver {
    const char *name;               /* its key in the config, and in the spool */
    size_t reports_max, series_max; /* in one request */
    size_t backlog_max;             /* how many of an attempt's reports are worth sending after an outage */
    bool ordered;         /* a report that is older than one it holds makes it refuse the whole request */
    bool skips_enclosed;  /* its totals leave out a report that is `within` another */
    bool ignores_repeats; /* a report that it already has changes nothing, and is no error */
    const char *const *reserved_headers;

    /* Optional. Fills in what the protocol has defaults for, before the destination is used or recorded. */
    void (*complete)(char **url, struct http_options *http);

    enum push_outcome (*send)(struct push *push);

    /* Makes a request that changes nothing, to learn whether the receiver is up. Set for a receiver at which
     * an old attempt's report would spoil a newer one's, so that a backlog must go first, and in order. */
    enum push_outcome (*probe)(struct push *push);
};

extern const struct receiver receiver_sink, receiver_remote_write, receiver_pushgateway, receiver_otlp;
