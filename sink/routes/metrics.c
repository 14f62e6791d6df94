/* The text of a large job is several times the size of its reports, so it is made as it is sent. */
#include <assert.h>

#include "core/base/clock.h"
#include "core/format/prometheus/prometheus.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

struct scrape {
    struct reply_stream stream;
    struct scan *scan; /* holds the reports */
    struct prometheus_walk *walk;
    struct report *own; /* the sink's own series */
};

static bool scrape_more(struct reply_stream *stream, size_t length, struct buffer *out) {
    return prometheus_walk_text(CONTAINER_OF(stream, struct scrape, stream)->walk, length, out);
}

static void scrape_release(struct reply_stream *stream) {
    struct scrape *scrape = CONTAINER_OF(stream, struct scrape, stream);
    prometheus_walk_free(scrape->walk);
    scan_free(scrape->scan);
    report_unref(scrape->own);
    free(scrape);
}

int route_metrics(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    const struct sink_options *options = call->sink->options;
    struct recent_runs wanted = {query->job, query->run_id,
                                 sink_uptime_ms(call->sink) - options->metrics_window_ns / NS_PER_MS,
                                 options->metrics_max_ended ?: INT64_MAX};
    CLEANUP(run_list_done) struct run_list runs = {0};
    call->sink->stats.values[STAT_METRICS_OMITTED_RUNS] =
        options->metrics_window_ns > 0 ? runs_list_recent(call->database, &wanted, &runs) : 0;

    struct scan *scan = scan_new(call->database, &query->keys, SCAN_KEEP);
    struct report_list reports = {0};
    FOREACH (run, runs.items, runs.count) {
        scan_start(scan, run, query->worker, 0);
        scan_collect(scan, &reports);
        route_note_damage(call, run, scan);
    }
    struct report *own = stats_report(&call->sink->stats);
    APPEND(&reports, own);

    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){{scrape_more, scrape_release, scan_memory_bytes(scan)},
                              scan,
                              prometheus_walk_new(&reports, PROMETHEUS_LIVE_GAUGES),
                              own};
    free(reports.items);
    call->request->stream = &scrape->stream;
    return 0;
}
