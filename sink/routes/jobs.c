#include <assert.h>

#include "core/format/json/lists.h"
#include "sink/routes/routes.h"
#include "sink/store/kept_totals.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 100

/* A run may have to be scanned, so a page ends early once its runs hold this many attempts. */
#define PAGE_ATTEMPTS_MAX 100000

static struct run_summary summarize(struct route_call *call, struct scan *scan, const struct run *run) {
    struct run_summary summary = {0};
    if (kept_totals_read(call->database, run, &run_summary_keys, &summary)) {
        summary.job = xstrdup(run->job);
        summary.run_id = xstrdup(run->run_id);
        run_summary_trim(&summary);
        return summary;
    }
    struct run_summarizer *summarizer = run_summarizer_new(run->job, run->run_id);
    scan_start(scan, run, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan));)
        run_summarizer_add(summarizer, &item->report, item->enclosed);
    summary = run_summarizer_finish(summarizer);
    route_note_damage(call, run, scan);
    if (scan_damage(scan)->count > 0)
        damage_mark_totals(scan_damage(scan)->items, &summary.totals);
    return summary;
}

int route_jobs(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    int64_t limit = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    CLEANUP(run_list_done) struct run_list runs = {0};
    runs_list(call->database, query->job, query->latest, query->cursor.run ?: INT64_MAX, limit + 1, &runs);

    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &run_summary_keys, SCAN_STREAM);
    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    for (int64_t attempts = 0; jobs.count < MIN(runs.count, (size_t)limit) && attempts < PAGE_ATTEMPTS_MAX;) {
        struct run_summary entry = summarize(call, scan, &runs.items[jobs.count]);
        attempts += entry.attempts;
        APPEND(&jobs, entry);
    }
    bool more = jobs.count > 0 && jobs.count < runs.count;
    CLEANUP_FREE char *next = more ? cursor_format((struct cursor){runs.items[jobs.count - 1].id}) : NULL;
    json_write_jobs(&jobs, next, &call->request->reply);
    return 0;
}
