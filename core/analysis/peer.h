/* The figures by which a worker is compared with its peers. Each is NAN if it was not measured. */
#pragma once

#include "core/model/report.h"

enum trait {
    TRAIT_ELAPSED,

    /* In nanoseconds. */
    TRAIT_CPU,
    TRAIT_GC,
    TRAIT_STARVED,
    TRAIT_STOPPED,
    TRAIT_DISK,
    TRAIT_NETWORK,
    TRAIT_PIPE,
    TRAIT_LOCK,
    TRAIT_SLEEP,

    /* In bytes. The first is all that it read and wrote. The others are its input, in whole or in part. */
    TRAIT_DATA,
    TRAIT_READ,
    TRAIT_RECEIVED,    /* from sockets */
    TRAIT_CLIENT_READ, /* as Hadoop or the application counts it */
    TRAITS
};

#define TRAIT_FIRST_WAIT TRAIT_DISK
#define TRAIT_FIRST_INPUT TRAIT_READ

struct peer {
    const struct report *report;
    bool finished;
    double traits[TRAITS];
};

struct peer peer_of(const struct report *report);

/* What the middle one of some peers did. */
struct norm {
    double traits[TRAITS];
    bool finished; /* half of them have, and the traits are of those alone */
};

struct norm norm_of(const struct peer *peers, size_t count);

/* Is the peer's trait `ratio` times the norm's, and also `excess` more? */
bool peer_stands_out(const struct peer *peer, const struct norm *norm, enum trait trait, double ratio,
                     double excess);
