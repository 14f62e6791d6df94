#include "sink/stats.h"

#include <assert.h>

#include "core/base/clock.h"

/* Quantiles cover the present window and the one before. */
#define WINDOW_NS (300 * NS_PER_S)

static const struct {
    const char *name, *help;
    bool gauge;
} series[STATS + LATENCIES] = {
    [STAT_PUSHES] = {"sink_pushes", "Pushes, whatever their answer."},
    [STAT_PUSH_BYTES] = {"sink_push_bytes", "Bytes in the bodies of pushes."},
    [STAT_REPORTS] = {"sink_reports", "Reports acknowledged."},
    [STAT_STALE_REPORTS] = {"sink_stale_reports", "Acknowledged reports that were repeats or came late."},
    [STAT_REJECTED_REPORTS] = {"sink_rejected_reports", "Reports refused as invalid."},
    [STAT_REJECTED_REQUESTS] = {"sink_rejected_requests", "Requests of any kind answered with an error."},
    [STAT_COMMITS] = {"sink_commits", "Transactions synced to disk."},
    [STAT_FAILED_COMMITS] = {"sink_failed_commits", "Transactions that could not be written."},
    [STAT_SCRAPES] = {"sink_scrapes", "Requests for /metrics."},
    [STAT_FORWARD_FAILURES] = {"sink_forward_failures", "Rounds of forwarding that did not get through."},
    [STAT_FORWARD_DROPPED_SAMPLES] = {"sink_forward_dropped_samples", "Forwarded samples that were refused."},
    [STAT_DAMAGED_READS] = {"sink_damaged_reads", "Times that a read met a damaged report or history."},
    [STAT_QUEUE_DEPTH] = {"sink_queue_depth", "Pushes that wait for their commit.", true},
    [STAT_CONNECTIONS] = {"sink_connections", "Open connections.", true},
    [STAT_STORE_BYTES] = {"sink_store_bytes", "Bytes of the store that hold data.", true},
    [STAT_METRICS_OMITTED_RUNS] = {"sink_metrics_omitted_runs",
                                   "Ended runs that the latest scrape left out, for metrics_max_ended.",
                                   true},
    [STATS + LATENCY_PUSH] = {"sink_push_ns", "Time from a push's headers to the end of its answer."},
    [STATS + LATENCY_SCRAPE] = {"sink_scrape_ns", "Time from a scrape's headers to the end of its answer."},
};

void stats_done(struct stats *stats) {
    assert(stats);
    FOREACH (recent, stats->latencies, LATENCIES) {
        sketch_done(&recent->now);
        sketch_done(&recent->before);
    }
}

static void lock_and_rotate(struct stats *stats) {
    pthread_mutex_lock(&stats->lock);
    int64_t window = clock_monotonic_ns() / WINDOW_NS;
    for (stats->window = MAX(stats->window, window - 2); stats->window < window; stats->window++) {
        FOREACH (recent, stats->latencies, LATENCIES) {
            sketch_done(&recent->before);
            recent->before = recent->now;
            recent->now = (struct sketch){.total = recent->before.total, .sum = recent->before.sum};
            recent->before.total = 0;
            recent->before.sum = 0;
        }
    }
}

void stats_observe(struct stats *stats, enum latency latency, int64_t duration_ns) {
    assert(stats);
    lock_and_rotate(stats);
    sketch_observe(&stats->latencies[latency].now, (double)duration_ns);
    pthread_mutex_unlock(&stats->lock);
}

struct report *stats_report(struct stats *stats) {
    assert(stats);
    struct report *report = report_new();
    report->job = xstrdup("");
    report->run_id = xstrdup("");
    report->worker = xstrdup("");
    report->attempt = xstrdup("");
    struct measures *measures = &report->measures;
    FOREACH (one, series, ELEMENTSOF(series))
        text_map_set(&measures->help, one->name, one->help);
    for (size_t i = 0; i < STATS; i++)
        series_map_set(series[i].gauge ? &measures->gauges : &measures->counters, series[i].name,
                       value_integer(stats->values[i]));

    lock_and_rotate(stats);
    for (size_t i = 0; i < LATENCIES; i++) {
        struct sketch *sketch = &MAP_ENSURE(&measures->summaries, series[STATS + i].name)->sketch;
        sketch_merge(sketch, &stats->latencies[i].now);
        sketch_merge(sketch, &stats->latencies[i].before);
    }
    pthread_mutex_unlock(&stats->lock);
    return report;
}
