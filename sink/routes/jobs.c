#include <assert.h>

#include "core/format/json/lists.h"
#include "core/model/run_address.h"
#include "sink/routes/routes.h"
#include "sink/store/kept_totals.h"
#include "sink/store/parts.h"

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

struct jobs_page {
    struct scan *scan;
    struct run_summary_list jobs;
    int64_t limit, attempts;
    struct cursor cursor; /* the last run, and how many of its parts are listed if it has more */
};

static bool is_full(const struct jobs_page *page) {
    return (int64_t)page->jobs.count >= page->limit || page->attempts >= PAGE_ATTEMPTS_MAX;
}

static void add_entry(struct route_call *call, struct jobs_page *page, const struct run *run, char *ref) {
    struct run_summary entry = summarize(call, page->scan, run);
    entry.ref = ref;
    page->attempts += entry.attempts;
    APPEND(&page->jobs, entry);
}

/* Adds an entry for each part, newest first, from the one after those that earlier pages had. */
static void add_parts(struct route_call *call, struct jobs_page *page, const struct run *run,
                      int64_t listed) {
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    int64_t wanted = call->request->query.latest ? 1 : saturating_add(listed, page->limit + 1);
    parts_list_newest(call->database, page->scan, run, wanted, &parts);
    for (; listed < (int64_t)parts.count && !is_full(page); listed++) {
        struct run part = parts_narrow(run, &parts.items[listed]);
        add_entry(call, page, &part, run_address_of_start(run->job, part.part.started_ms));
    }
    page->cursor.number = listed < (int64_t)parts.count ? listed : 0;
}

int route_jobs(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    bool cuts = query->part.kind != PART_ALL, resumes = cuts && query->cursor.number > 0;
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &run_summary_keys, SCAN_STREAM);
    struct jobs_page page = {scan, .limit = query->limit < 0 ? DEFAULT_LIMIT : query->limit};
    CLEANUP(run_list_done) struct run_list runs = {0};
    runs_list(call->database, query->job, query->latest,
              saturating_add(query->cursor.run ?: INT64_MAX, resumes), page.limit + 1, &runs);

    size_t taken = 0;
    for (; taken < runs.count && !is_full(&page); taken++) {
        const struct run *run = &runs.items[taken];
        page.cursor = (struct cursor){run->id};
        if (cuts && !*run->run_id)
            add_parts(call, &page, run, run->id == query->cursor.run ? query->cursor.number : 0);
        else
            add_entry(call, &page, run, NULL);
    }
    bool more = taken > 0 && (taken < runs.count || page.cursor.number > 0);
    CLEANUP_FREE char *next = more ? cursor_format(page.cursor) : NULL;
    json_write_jobs(&page.jobs, next, &call->request->reply);
    run_summary_list_done(&page.jobs);
    return 0;
}
