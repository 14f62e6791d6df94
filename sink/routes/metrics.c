/* The text of a large job is several times the size of its reports, so it is made as it is sent. */
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/prometheus.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

struct scrape {
    struct reply_stream stream;
    struct scan *scan; /* holds the reports */
    struct prometheus_walk *walk;
};

static bool scrape_more(struct reply_stream *stream, size_t length, struct buffer *out) {
    return prometheus_walk_text(CONTAINER_OF(stream, struct scrape, stream)->walk, length, out);
}

static void scrape_release(struct reply_stream *stream) {
    struct scrape *scrape = CONTAINER_OF(stream, struct scrape, stream);
    prometheus_walk_free(scrape->walk);
    scan_free(scrape->scan);
    free(scrape);
}

int route_metrics(struct route_call *call) {
    const struct query *query = &call->exchange->query;
    int64_t window_ms = call->sink->options->metrics_window_ns / NS_PER_MS;
    CLEANUP(run_list_done) struct run_list runs = {0};
    if (window_ms > 0)
        runs_list_recent(call->database, clock_wall_ms() - window_ms, &runs);

    struct scan *scan = scan_new(call->database, &query->keys, SCAN_KEEP);
    CLEANUP(report_list_done) struct report_list reports = {0};
    APPEND(&reports, stats_report(&call->sink->stats));
    FOREACH (run, runs.items, runs.count) {
        if ((query->job && !text_equal(query->job, run->job)) ||
            (query->run_id && !text_equal(query->run_id, run->run_id)))
            continue;
        scan_start(scan, run, query->worker, 0);
        for (struct scanned *item; (item = scan_next(scan));)
            APPEND(&reports, report_ref(&item->report));
    }

    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){{scrape_more, scrape_release, scan_memory_bytes(scan)},
                              scan,
                              prometheus_walk_new(&reports, PROMETHEUS_LIVE_GAUGES)};
    call->exchange->stream = &scrape->stream;
    return 0;
}
