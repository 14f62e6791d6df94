/* What the two halves of a courier share: courier.c makes the requests, and courier_output.c decides when an
 * agent makes them, and how much of the backlog it takes on. */
#pragma once

#include "agent/push/backlog.h"
#include "agent/push/pusher.h"
#include "agent/push/trouble.h"

/* What is known of the attempts that ended agents have left for this destination. */
enum backlog {
    BACKLOG_UNSEEN, /* not looked for yet */
    BACKLOG_MORE,   /* a part is taken over, and more may be left */
    BACKLOG_TAKEN,
};

struct courier {
    const struct destination *destination;
    struct debts debts;
    struct http_client *client;
    char *shown_url;
    size_t reports_max; /* lowered when a request proves too large */
    size_t timely_max;  /* lowered when a request runs out of time, and raised by prompt answers */
    size_t orphans_max; /* how many attempts of ended agents courier_deliver sends */
    struct series_map notes;
    struct courier_counts counts;
    struct trouble refusing, setting_aside, unreadable;

    /* For a lane. */
    struct trouble failing;
    struct backoff backoff;
    enum backlog backlog;
    bool closing;
    bool wants_backlog; /* the last delivery succeeded, and more may be left */
};

/* Runs the receiver's probe. Returns PUSH_ACCEPTED if the receiver is up, whatever it answered; otherwise
 * PUSH_FAILED, as courier_deliver does. */
enum push_outcome courier_probe(struct courier *courier, struct backoff *backoff, struct error *error);
