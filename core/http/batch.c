#include "core/http/batch.h"

#include <assert.h>

#include "core/base/clock.h"

/* A request that is answered within this time could have been twice as large. */
#define PROMPT_ANSWER_NS (5 * NS_PER_S)

void batch_sender_init(struct batch_sender *sender, const struct http_options *options, int cancel_fd,
                       size_t items_max) {
    assert(sender);
    assert(options);
    assert(items_max > 0 && items_max <= SIZE_MAX / 2);
    *sender = (struct batch_sender){http_client_new(options, cancel_fd), items_max, items_max, items_max};
}

void batch_sender_done(struct batch_sender *sender) {
    assert(sender);
    http_client_free(sender->client);
}

enum push_outcome batch_request_send(struct batch_request *request, const struct http_request *http) {
    assert(request);
    assert(http);
    int r = http_client_send(request->client, http, &request->response, &request->error);
    request->timed_out = r == -ETIMEDOUT;
    if (r < 0)
        return PUSH_FAILED;
    enum push_outcome outcome = push_outcome_of(request->response.status);
    if (outcome != PUSH_ACCEPTED)
        http_response_explain(&request->response, &request->error);
    return outcome;
}

static enum push_outcome send_timed(struct batch_sender *sender, const struct batch *batch,
                                    struct batch_request *request) {
    int64_t sent_ns = clock_monotonic_ns();
    enum push_outcome outcome = batch->send(batch->context, request);
    if (request->timed_out)
        sender->timely_max = (request->count + 1) / 2;
    else if (request->response.status != 0 && clock_monotonic_ns() - sent_ns < PROMPT_ANSWER_NS)
        sender->timely_max = MIN(2 * sender->timely_max, sender->items_max);
    http_response_done(&request->response);
    return outcome;
}

enum push_outcome batch_send(struct batch_sender *sender, const struct batch *batch, struct backoff *backoff,
                             struct error *error) {
    assert(sender);
    assert(batch);
    assert(backoff);
    size_t too_large_end = 0; /* the items before this index were in a request that was too large */
    size_t singly_end = 0;    /* those before this index are sent one by one */
    for (size_t done = 0; done < batch->count;) {
        size_t count_max = done < singly_end ? 1 : MIN(sender->fitting_max, sender->timely_max);
        struct batch_request request = {sender->client, done, MIN(batch->count - done, count_max)};
        enum push_outcome outcome = send_timed(sender, batch, &request);
        if (outcome == PUSH_FAILED || outcome == PUSH_DENIED) {
            error_format(error, 0, "%s", request.error.text);
            backoff_fail(backoff, request.response.retry_after_ns, clock_monotonic_ns());
            return outcome;
        }
        if (outcome == PUSH_TOO_LARGE && request.count > 1) {
            sender->fitting_max = (request.count + 1) / 2;
            too_large_end = MAX(too_large_end, done + request.count);
            continue;
        }
        if (outcome == PUSH_TOO_LARGE) {
            sender->fitting_max = sender->items_max;
            singly_end = too_large_end;
        }
        batch->finish(batch->context, &request, outcome == PUSH_ACCEPTED);
        done += request.count;
    }
    return PUSH_ACCEPTED;
}
