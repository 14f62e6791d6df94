/* What the two halves of a pusher share: pusher.c makes the requests, and pusher_output.c decides when an
 * agent makes them, and how much of the backlog it takes on. */
#pragma once

#include "agent/push/backlog.h"
#include "agent/push/destination.h"
#include "agent/push/pusher_counts.h"
#include "agent/warn_once.h"

/* What is known of the attempts that ended agents have left for this destination. */
enum leftovers {
    LEFTOVERS_UNSEEN, /* not looked for yet */
    LEFTOVERS_MORE,   /* a part is taken over, and more may be left */
    LEFTOVERS_TAKEN,
};

struct pusher {
    const struct destination *destination;
    struct backlog backlog;
    struct batch_sender sender;
    char *shown_url;
    size_t adopted_max; /* how many attempts of ended agents pusher_deliver sends */
    struct series_map notes;
    struct pusher_counts counts;
    struct warning refusing, remarking, leaving_in_spool, unreadable;

    /* Only pusher_output.c uses the rest. */
    struct warning failing;
    struct backoff backoff;
    enum leftovers leftovers;
    bool closing;
    bool wants_leftovers; /* the last delivery succeeded, and more may be left */
};

/* Runs the receiver's probe. Returns PUSH_ACCEPTED if the receiver is up, whatever it answered; otherwise
 * PUSH_FAILED, as pusher_deliver does. */
enum push_outcome pusher_probe(struct pusher *pusher, struct backoff *backoff, struct error *error);
