#include "core/query/run_summary.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/query/key_filter.h"

static char *summary_names[] = {
    "cpu_ns",         "footprint_bytes", "footprint_peak_bytes", "gc_pause_ns", "io_read_bytes",
    "io_write_bytes", "rss_bytes",       "rss_peak_bytes",
};

const struct text_list run_summary_keys = {summary_names, ELEMENTSOF(summary_names)};

struct run_summarizer {
    struct run_summary summary;
    struct totals *totals;
    int64_t now_ms;

    /* The worker that was added last, and the attempt that speaks for it so far. */
    char *worker;
    enum standing standing;
    int64_t start_rank;
};

void run_summary_done(struct run_summary *summary) {
    assert(summary);
    free(summary->job);
    free(summary->run_id);
    free(summary->ref);
    measures_done(&summary->totals);
    *summary = (struct run_summary){0};
}

void run_summary_list_done(struct run_summary_list *list) {
    assert(list);
    FOREACH (summary, list->items, list->count)
        run_summary_done(summary);
    free(list->items);
    *list = (struct run_summary_list){0};
}

struct run_summarizer *run_summarizer_new(const char *job, const char *run_id) {
    assert(job && run_id);
    struct run_summarizer *summarizer = NEW(struct run_summarizer);
    summarizer->summary = (struct run_summary){xstrdup(job), xstrdup(run_id), .started_ms = INT64_MAX};
    summarizer->totals = totals_new();
    summarizer->now_ms = clock_wall_ms();
    return summarizer;
}

/* Chooses as group_latest does: an attempt that runs, or else the last to start. */
static void count_worker(struct run_summarizer *summarizer, const struct report *report) {
    int64_t start_rank = group_start_rank(report->started_ms, summarizer->now_ms);
    if (text_equal(summarizer->worker, report->worker)) {
        if (summarizer->standing == STANDING_RUNNING)
            return;
        if (report->state != REPORT_RUNNING && start_rank < summarizer->start_rank)
            return;
        summarizer->summary.workers[summarizer->standing]--;
    } else {
        xreplace(&summarizer->worker, report->worker);
    }
    summarizer->standing = standing_of(report);
    summarizer->start_rank = start_rank;
    summarizer->summary.workers[summarizer->standing]++;
}

void run_summarizer_add(struct run_summarizer *summarizer, const struct report *report, bool enclosed) {
    assert(summarizer && report);
    struct run_summary *summary = &summarizer->summary;
    count_worker(summarizer, report);
    summary->attempts++;
    summary->started_ms = MIN(summary->started_ms, report->started_ms);
    summary->time_ms = MAX(summary->time_ms, report->time_ms);
    if (!enclosed)
        totals_add(summarizer->totals, report->state, &report->measures);
}

void run_summary_trim(struct run_summary *summary) {
    assert(summary);
    key_filter_apply(&run_summary_keys, &summary->totals);
    key_filter_apply_to_notes(&run_summary_keys, &summary->totals.approximate);
    key_filter_apply_to_notes(&run_summary_keys, &summary->totals.help);
    text_map_done(&summary->totals.unavailable);
}

struct run_summary run_summarizer_finish(struct run_summarizer *summarizer) {
    assert(summarizer);
    struct run_summary summary = summarizer->summary;
    totals_finish(summarizer->totals, &summary.totals);
    run_summary_trim(&summary);
    free(summarizer->worker);
    free(summarizer);
    return summary;
}

struct run_summary run_summary_of(const struct report_list *run) {
    assert(run && run->count > 0);
    CLEANUP(report_view_done) struct report_list outermost = {0};
    group_outermost(run, &outermost);
    struct run_summarizer *summarizer = run_summarizer_new(run->items[0]->job, run->items[0]->run_id);
    size_t next = 0;
    FOREACH (report, run->items, run->count) {
        bool counted = next < outermost.count && outermost.items[next] == *report;
        next += counted;
        run_summarizer_add(summarizer, *report, !counted);
    }
    return run_summarizer_finish(summarizer);
}
