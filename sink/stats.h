/* The sink's own series. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "core/model/report.h"

enum statistic {
    STAT_PUSHES,
    STAT_PUSH_BYTES,
    STAT_REPORTS,
    STAT_STALE_REPORTS,
    STAT_REJECTED_REPORTS,
    STAT_REJECTED_REQUESTS,
    STAT_COMMITS,
    STAT_FAILED_COMMITS,
    STAT_SCRAPES,
    STAT_FORWARD_FAILURES,
    STAT_FORWARD_DROPPED_SAMPLES,
    STAT_DAMAGED_READS,
    STAT_QUEUE_DEPTH,
    STAT_CONNECTIONS,
    STAT_STORE_BYTES,
    STAT_METRICS_OMITTED_RUNS,
    STATS,
};

enum latency {
    LATENCY_PUSH,
    LATENCY_SCRAPE,
    LATENCIES,
};

/* Starts as STATS_EMPTY. */
struct stats {
    _Atomic int64_t values[STATS];
    pthread_mutex_t lock; /* for the rest */
    int64_t window;
    struct recent {
        struct sketch now, before; /* `now` has the count and the sum of all time, but only recent buckets */
    } latencies[LATENCIES];
};

#define STATS_EMPTY ((struct stats){.lock = PTHREAD_MUTEX_INITIALIZER})

void stats_done(struct stats *stats);
void stats_observe(struct stats *stats, enum latency latency, int64_t duration_ns);

/* A report that stands for no worker, for the caller to release. */
struct report *stats_report(struct stats *stats);
