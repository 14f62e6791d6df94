/* Pushes a batch of items, such as reports, in as many requests as it takes. The caller encodes the items and
 * reads the answers. This file decides how many items go in a request, and when to try again.
 *
 * A request that is too large is halved, and later requests stay that small. If it comes down to one item,
 * that item is refused. Its neighbours are then sent one by one, as they may be as large, and later requests
 * return to full size. With 4 items, of which the first is too large:
 *
 *   1234 -> 413     12 -> 413     1 -> 413, refused     2 -> 200     3 -> 200     4 -> 200
 *
 * After a timeout the next request is half as large too, and each prompt answer doubles the size again.
 * Otherwise a request that is too large for a slow link would be tried unchanged for ever. */
#pragma once

#include "core/http/retry.h"

/* What is remembered of one server from batch to batch. */
struct batch_sender {
    struct http_client *client;
    size_t items_max;   /* in a request */
    size_t fitting_max; /* lowered when a request proves too large */
    size_t timely_max;  /* lowered when a request runs out of time */
};

/* `options` and `cancel_fd` are as for http_client_new. */
void batch_sender_init(struct batch_sender *sender, const struct http_options *options, int cancel_fd,
                       size_t items_max);
void batch_sender_done(struct batch_sender *sender);

/* One request, for `count` items from index `first`. */
struct batch_request {
    struct http_client *client;
    size_t first, count;

    struct http_response response;
    bool timed_out;
    struct error error; /* why it was not accepted */
};

/* Makes the request, and gives its status the usual meaning. */
enum push_outcome batch_request_send(struct batch_request *request, const struct http_request *http);

struct batch {
    size_t count;

    /* Encodes the request's items and calls batch_request_send. It may lower `count`, but not to 0. */
    enum push_outcome (*send)(void *context, struct batch_request *request);

    /* Follows a `send` whose items will not be sent again, because they were accepted or refused. */
    void (*finish)(void *context, const struct batch_request *request, bool accepted);

    void *context;
};

/* Returns PUSH_ACCEPTED once every item is finished, even if some were refused. Otherwise it stops at the
 * first PUSH_FAILED or PUSH_DENIED and returns that, with the cause in `error` and the time to retry in
 * `backoff`. */
enum push_outcome batch_send(struct batch_sender *sender, const struct batch *batch, struct backoff *backoff,
                             struct error *error);
