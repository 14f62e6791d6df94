/* A protocol that reports are pushed in. The pusher does the rest: batches, retries and the spool. */
#pragma once

#include "core/http/retry.h"
#include "core/model/packed_report.h"

struct push_item {
    struct packed_report *report;
    struct packed_report *previous; /* the attempt's report before it, if known and the receiver is ordered */

    /* For the pusher. */
    struct backlog_entry *entry;
    bool latest;
};

/* One request. The receiver fills in the second half. */
struct push {
    struct http_client *client;
    const char *url; /* as it was configured */
    const struct push_item *items;
    size_t count;
    struct series_map *notes; /* the receiver's own, kept from one push to the next */

    struct http_response response;
    size_t refused;     /* reports that were refused within a push that was accepted */
    bool timed_out;     /* it failed for want of time, so a smaller one may pass */
    bool no_verdict;    /* the refusal is no verdict on the reports, so they may pass another day */
    struct error error; /* why, unless all was accepted */
};

struct receiver {
    const char *name;               /* its key in the config, and in the spool */
    size_t reports_max, series_max; /* in one request */
    size_t backlog_max;             /* how many of an attempt's reports are worth sending after an outage */
    bool ordered;        /* a report that is older than one it holds makes it refuse the whole request */
    bool skips_enclosed; /* its totals leave out a report that is `within` another */
    const char *const *reserved_headers;
    enum push_outcome (*send)(struct push *push);

    /* Makes a request that changes nothing, to learn whether the receiver is up. Set for a receiver at which
     * an old attempt's report would spoil a newer one's, so that a backlog must go first, and in order. */
    enum push_outcome (*probe)(struct push *push);
};

extern const struct receiver receiver_sink, receiver_remote_write, receiver_pushgateway;

/* For receivers: sends a request, and gives its status the usual meaning. */
enum push_outcome push_request(struct push *push, const struct http_request *request);

struct destination {
    const struct receiver *receiver;
    char *url;
    struct http_options http;
};

void destination_done(struct destination *destination);

/* Equal for destinations that store reports in the same place. */
uint64_t destination_hash(const struct destination *destination);

/* As JSON, for the spool. It holds the paths of secrets, not their content. */
void destination_write(const struct destination *destination, struct buffer *out);
int destination_read(const struct buffer *text, struct destination *ret, struct error *error);
