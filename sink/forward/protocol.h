/* The protocols that a sink forwards in. */
#pragma once

#include "core/format/prometheus/worker_step.h"
#include "core/http/batch.h"

/* One request. */
struct forward_request {
    struct batch_request *request;
    const char *url;
    const struct buffer *message;

    /* For a request that was accepted with a reservation, which `request->error` then describes. */
    bool remarked;
    int64_t rejected_samples;
};

struct forward_protocol {
    const char *name;          /* for messages */
    const char *progress_file; /* in the store's folder */

    /* Optional. Fills in what the protocol has defaults for. */
    void (*complete)(char **url, struct http_options *http);

    /* Appends one worker to a message, and returns the number of samples. */
    size_t (*add)(const struct worker_step *step, struct buffer *message);

    /* After PUSH_DENIED the sink keeps its place, but does not repeat the request. */
    enum push_outcome (*send)(struct forward_request *request);
};

extern const struct forward_protocol forward_remote_write, forward_otlp;
