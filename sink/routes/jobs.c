#include "core/format/json/lists.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 100

/* An entry is computed from its run's attempts, so a page ends early once it has taken this many. */
#define PAGE_ATTEMPTS_MAX 100000

static struct run_summary summarize(struct scan *scan, const struct run *run) {
    struct run_summarizer *summarizer = run_summarizer_new(run->job, run->run_id);
    scan_start(scan, run, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan));)
        run_summarizer_add(summarizer, &item->report, item->enclosed);
    struct run_summary summary = run_summarizer_finish(summarizer);
    if (scan_damage(scan)->count > 0)
        damage_mark_totals(scan_damage(scan)->items, &summary.totals);
    return summary;
}

int route_jobs(struct route_call *call) {
    const struct query *query = &call->request->query;
    int64_t limit = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    CLEANUP(run_list_done) struct run_list runs = {0};
    runs_list(call->database, query->job, query->latest, query->cursor.run ?: INT64_MAX, limit + 1, &runs);

    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &run_summary_keys, SCAN_STREAM);
    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    for (int64_t attempts = 0; jobs.count < MIN(runs.count, (size_t)limit) && attempts < PAGE_ATTEMPTS_MAX;) {
        struct run_summary entry = summarize(scan, &runs.items[jobs.count]);
        route_note_damage(call, &runs.items[jobs.count], scan);
        attempts += entry.attempts;
        APPEND(&jobs, entry);
    }
    bool more = jobs.count > 0 && jobs.count < runs.count;
    CLEANUP_FREE char *next = more ? cursor_format((struct cursor){runs.items[jobs.count - 1].id}) : NULL;
    json_write_jobs(&jobs, next, &call->request->reply);
    return 0;
}
