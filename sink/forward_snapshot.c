#include "sink/forward_snapshot.h"

#include "core/base/text.h"
#include "core/model/worker_key.h"

void forward_snapshot_done(struct forward_snapshot *snapshot) {
    series_map_done(&snapshot->positions);
    group_list_done(&snapshot->workers);
    scan_freep(&snapshot->scan);
}

static int compare_runs(const void *left, const void *right) {
    const struct run *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Sorted by id; some come twice. */
static void list_runs(struct database *database, int64_t since_ms, const struct forward_snapshot *earlier,
                      struct run_list *runs) {
    runs_list_recent(database, since_ms, runs);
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

int forward_snapshot_take(struct database *database, int64_t since_ms, const struct forward_snapshot *earlier,
                          struct forward_snapshot *ret, struct error *error) {
    static const struct text_list all_keys;
    CLEANUP(run_list_done) struct run_list runs = {0};
    struct report_list reports = {0};
    database_begin(database);
    list_runs(database, since_ms, earlier, &runs);
    ret->scan = scan_new(database, &all_keys, SCAN_KEEP);
    FOREACH (run, runs.items, runs.count) {
        if (run != runs.items && run[-1].id == run->id)
            continue;
        scan_start(ret->scan, run, NULL, 0);
        for (struct scanned *item; (item = scan_next(ret->scan));)
            if (!item->enclosed)
                APPEND(&reports, &item->report);
    }
    int r = database_end(database, error);
    group_reports(&reports, GROUP_BY_WORKER, &ret->workers);
    free(reports.items);
    for (size_t i = 0; i < ret->workers.count; i++) {
        CLEANUP_FREE char *identity = worker_key_of(ret->workers.items[i].items[0]);
        series_map_set(&ret->positions, identity, value_integer((int64_t)i));
    }
    return r;
}

const struct report_list *forward_snapshot_find(const struct forward_snapshot *snapshot,
                                                const struct report_list *attempts) {
    CLEANUP_FREE char *identity = worker_key_of(attempts->items[0]);
    const struct value *position = series_map_get(&snapshot->positions, identity);
    return position ? &snapshot->workers.items[position->integer] : NULL;
}
