/* What the threads behind the server share. The server's thread only moves bytes. It hands each
 * request to a thread of the role that its route names, so slow reads cannot hold up pushes. */
#pragma once

#include "core/base/clock.h"
#include "sink/options.h"
#include "sink/queue.h"
#include "sink/stats.h"
#include "sink/store/clocks.h"

enum thread_role {
    ROLE_WRITER,  /* the one writer */
    ROLE_READER,  /* queries */
    ROLE_SCRAPER, /* reads of everything, one at a time */
    ROLE_QUEUES,
    ROLE_SERVER, /* answered at once on the server's thread, without the store */
};

#define SINK_THREADS 4

struct sink {
    const struct sink_options *options;
    struct stats stats;
    struct store_clocks started; /* as the store had them at `started_ns` */
    int64_t started_ns;
    _Atomic int64_t settled_uptime_ms; /* every commit that readers cannot see yet is dated this or later */
    _Atomic bool damage_reported;
    struct queue queues[ROLE_QUEUES];
    struct queue answered;
    struct sink_thread {
        struct sink *sink;
        struct queue *queue;
        struct database *database;
        pthread_t id;
        bool started;
    } threads[SINK_THREADS];
};

/* The store's uptime, now. */
static inline int64_t sink_uptime_ms(const struct sink *sink) {
    return sink->started.uptime_ms + (clock_monotonic_ns() - sink->started_ns) / NS_PER_MS;
}
