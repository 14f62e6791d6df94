#include "core/analysis/totals.h"
#include "core/base/text.h"
#include "core/format/json/lists.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 100

/* An entry is computed from its run's attempts, so a page ends early once it has taken this many. */
#define PAGE_ATTEMPTS_MAX 100000

/* The attempt that speaks for a worker so far: one that runs, or else the last to start. */
struct speaker {
    char *worker;
    enum report_state state;
    enum standing standing;
    int64_t started_ms;
};

static void count_worker(const struct report *report, struct speaker *speaker, struct run_summary *entry) {
    if (!text_equal(speaker->worker, report->worker))
        xreplace(&speaker->worker, report->worker);
    else if (speaker->state != REPORT_RUNNING &&
             (report->state == REPORT_RUNNING || report->started_ms >= speaker->started_ms))
        entry->workers[speaker->standing]--;
    else
        return;
    speaker->state = report->state;
    speaker->standing = standing_of(report);
    speaker->started_ms = report->started_ms;
    entry->workers[speaker->standing]++;
}

static struct run_summary describe(struct scan *scan, const struct run *run) {
    struct run_summary entry = {xstrdup(run->job), xstrdup(run->run_id), .started_ms = INT64_MAX};
    struct speaker speaker = {0};
    struct totals *totals = totals_new();
    scan_start(scan, run, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan)); entry.attempts++) {
        const struct report *report = &item->report;
        count_worker(report, &speaker, &entry);
        entry.started_ms = MIN(entry.started_ms, report->started_ms);
        entry.time_ms = MAX(entry.time_ms, report->time_ms);
        if (!item->enclosed)
            totals_add(totals, report->state, &report->measures);
    }
    free(speaker.worker);
    totals_finish(totals, &entry.totals);
    if (scan_damage(scan)->count > 0)
        damage_mark_totals(scan_damage(scan)->items, &entry.totals);
    text_map_done(&entry.totals.unavailable);
    return entry;
}

int route_jobs(struct route_call *call) {
    const struct query *query = &call->request->query;
    int64_t limit = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    CLEANUP(run_list_done) struct run_list runs = {0};
    runs_list(call->database, query->job, query->latest, query->cursor.run ?: INT64_MAX, limit + 1, &runs);

    CLEANUP(text_list_done) struct text_list keys = {0};
    for (const char *const *name = job_headlines; *name; name++)
        text_list_add(&keys, *name);
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &keys, SCAN_STREAM);
    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    for (int64_t attempts = 0; jobs.count < MIN(runs.count, (size_t)limit) && attempts < PAGE_ATTEMPTS_MAX;) {
        struct run_summary entry = describe(scan, &runs.items[jobs.count]);
        route_note_damage(call, &runs.items[jobs.count], scan);
        attempts += entry.attempts;
        APPEND(&jobs, entry);
    }
    bool more = jobs.count > 0 && jobs.count < runs.count;
    CLEANUP_FREE char *next = more ? cursor_format((struct cursor){runs.items[jobs.count - 1].id}) : NULL;
    json_write_jobs(&jobs, next, &call->request->reply);
    return 0;
}
