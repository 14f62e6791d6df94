/* What to do after a push: whether to send it again, and when. */
#pragma once

#include "core/http/client.h"

enum push_outcome {
    PUSH_ACCEPTED,
    PUSH_REFUSED,   /* the content is at fault, so sending it again cannot help */
    PUSH_TOO_LARGE, /* its halves may pass */
    PUSH_FAILED,    /* the network or the server is at fault, and may recover at any moment */
    PUSH_DENIED,    /* the URL or the credentials are at fault, until a person puts them right */
};

/* The usual meaning of a status, for a protocol to refine. */
enum push_outcome push_outcome_of(int status);

/* Remote write 1.0 forbids a retry after any 4xx but 429. */
enum push_outcome push_outcome_of_remote_write(int status);

/* OTLP allows a retry only after 429, 502, 503 and 504. */
enum push_outcome push_outcome_of_otlp(int status);

/* Starts as {0}, and is reset to that after a success. */
struct backoff {
    int failures;
    int64_t next_ns;    /* when to try again */
    int64_t allowed_ns; /* the server asked for nothing before this */
};

/* Notes a failure. The wait doubles from 0.2 s up to 20 s, which is short of the time after which a worker
 * counts as lost. Up to half of it is taken off at random, so that agents do not return all at once. */
void backoff_fail(struct backoff *backoff, int64_t retry_after_ns, int64_t now_ns);

/* Goes back to short waits, as far as the server allows, when time is running out. */
void backoff_hurry(struct backoff *backoff);
