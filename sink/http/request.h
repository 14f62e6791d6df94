/* One request and its reply. It belongs to one thread at a time, and moves between them through queues. */
#pragma once

#include "sink/query.h"

/* A reply that is made in pieces, on the server's thread, as the client takes it. */
struct reply_stream {
    /* Appends about `length` bytes, quickly. Returns false once it has appended the last. */
    bool (*more)(struct reply_stream *stream, size_t length, struct buffer *out);
    void (*release)(struct reply_stream *stream);
    size_t memory_bytes;
};

struct request {
    struct request *next; /* in a queue */
    const struct route *route;
    struct query query;
    struct buffer body;
    unsigned status; /* 0 until it has been answered */
    struct buffer reply;
    struct reply_stream *stream; /* in place of `reply` */
    _Atomic bool abandoned;      /* set by the server's thread: the client left while this waited its turn */
};

void request_done(struct request *request);

/* Answers with {"error": ...}, in place of any reply so far. */
void request_refuse(struct request *request, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Refuses a request that is `abandoned`, and returns whether it did. A backlog of requests that nobody
 * waits for then costs nothing. */
bool request_drop_abandoned(struct request *request);

/* As request_refuse, with the status that suits a negative errno. */
void request_fail(struct request *request, int code, const struct error *error);
