#include "sink/forward/snapshot.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/model/worker_key.h"
#include "sink/forward/peaks.h"

/* A batch ends with the run that takes it past this, so a long backlog is never in memory at once. */
#define BATCH_ATTEMPTS 5000
#define RUNS_A_QUERY 1000

void forward_snapshot_done(struct forward_snapshot *snapshot) {
    assert(snapshot);
    series_map_done(&snapshot->positions);
    FOREACH (attempts, snapshot->workers.items, snapshot->workers.count)
        FOREACH (report, attempts->items, attempts->count)
            sample_map_done(&(*report)->samples);
    group_list_done(&snapshot->workers);
    scan_freep(&snapshot->scan);
}

static int compare_runs(const void *left, const void *right) {
    const struct run *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Sorted by id. */
static void list_running(struct database *database, const struct forward_snapshot *earlier,
                         struct run_list *runs) {
    const struct report *last = NULL;
    FOREACH (attempts, earlier->workers.items, earlier->workers.count) {
        const struct report *report = group_latest(attempts);
        if (report->state != REPORT_RUNNING ||
            (last && text_equal(last->job, report->job) && text_equal(last->run_id, report->run_id)))
            continue;
        runs_find(database, report->job, report->run_id, runs);
        last = report;
    }
    if (runs->count > 0)
        qsort(runs->items, runs->count, sizeof(*runs->items), compare_runs);
}

struct collection {
    const struct forward_snapshot *earlier;
    int64_t since_ms;
    struct report_list reports;
};

static const struct report *find_sent(const struct forward_snapshot *earlier, struct report *report) {
    const struct report_list *attempts = forward_snapshot_find(earlier, &(struct report_list){&report, 1});
    /* The attempt that goes on is nearly always the last. */
    for (size_t i = attempts ? attempts->count : 0; i-- > 0;)
        if (text_equal(attempts->items[i]->attempt, report->attempt))
            return attempts->items[i];
    return NULL;
}

static void collect_run(struct scan *scan, const struct run *run, struct collection *collection) {
    struct report_list *reports = &collection->reports;
    size_t first = reports->count;
    scan_start(scan, run, NULL, 0);
    scan_collect(scan, reports);
    CLEANUP(group_list_done) struct group_list workers = {0};
    if (reports->count > first)
        group_reports(&(struct report_list){reports->items + first, reports->count - first}, GROUP_BY_WORKER,
                      &workers);
    FOREACH (attempts, workers.items, workers.count) {
        struct report *latest = (struct report *)group_latest(attempts);
        /* The gauges of attempts that run at once are summed, and the sum's extremes are not known. */
        bool alone = true;
        FOREACH (other, attempts->items, attempts->count)
            alone &= *other == latest || (*other)->state != REPORT_RUNNING;
        if (alone)
            forward_find_peaks(scan, latest, find_sent(collection->earlier, latest), collection->since_ms);
    }
}

static void collect_changed(struct database *database, int64_t settled_ms, const struct run_list *running,
                            struct forward_snapshot *snapshot, struct collection *collection) {
    const struct report_list *reports = &collection->reports;
    size_t full = reports->count + BATCH_ATTEMPTS;
    for (bool more = true; more;) {
        CLEANUP(run_list_done) struct run_list runs = {0};
        runs_list_after(database, snapshot->next, RUNS_A_QUERY, &runs);
        more = runs.count == RUNS_A_QUERY;
        FOREACH (run, runs.items, runs.count) {
            if (reports->count >= full && run->received_ms < settled_ms) {
                snapshot->partial = true;
                return;
            }
            snapshot->next = (struct run_position){run->received_ms, run->id};
            if (running->count > 0 &&
                bsearch(run, running->items, running->count, sizeof(*run), compare_runs))
                continue;
            collect_run(snapshot->scan, run, collection);
        }
    }
    snapshot->next = (struct run_position){settled_ms};
}

int forward_snapshot_take(struct database *database, struct run_position after, int64_t settled_ms,
                          int64_t since_ms, const struct forward_snapshot *earlier,
                          struct forward_snapshot *ret, struct error *error) {
    assert(database);
    assert(earlier);
    assert(ret);
    static const struct text_list all_keys;
    CLEANUP(run_list_done) struct run_list running = {0};
    struct collection collection = {earlier, since_ms};
    database_begin(database);
    list_running(database, earlier, &running);
    ret->scan = scan_new(database, &all_keys, SCAN_KEEP);
    FOREACH (run, running.items, running.count)
        collect_run(ret->scan, run, &collection);
    ret->next = after;
    collect_changed(database, settled_ms, &running, ret, &collection);
    int r = database_end(database, error);
    group_reports(&collection.reports, GROUP_BY_WORKER, &ret->workers);
    free(collection.reports.items);
    for (size_t i = 0; i < ret->workers.count; i++) {
        CLEANUP_FREE char *identity = worker_key_of(ret->workers.items[i].items[0]);
        series_map_set(&ret->positions, identity, value_integer((int64_t)i));
    }
    return r;
}

const struct report_list *forward_snapshot_find(const struct forward_snapshot *snapshot,
                                                const struct report_list *attempts) {
    assert(snapshot);
    assert(attempts);
    CLEANUP_FREE char *identity = worker_key_of(attempts->items[0]);
    const struct value *position = series_map_get(&snapshot->positions, identity);
    return position ? &snapshot->workers.items[position->integer] : NULL;
}
