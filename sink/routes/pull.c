#include <assert.h>

#include "core/analysis/totals.h"
#include "core/format/json/parts.h"
#include "sink/routes/routes.h"
#include "sink/store/kept_totals.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 1000

/* A page ends early, with a cursor, once it is this large. */
#define PAGE_BYTES_MAX (16 << 20)

static void write_page(struct scan *scan, const struct run *run, const struct query *query,
                       struct buffer *out) {
    int64_t left = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    struct cursor cursor = {run->id};
    const struct scanned *item = NULL;
    buffer_puts(out, ",\"reports\":[");
    scan_start(scan, run, query->worker, query->cursor.number);
    for (bool may_end = true; query->limit != 0 && (item = scan_next(scan)); may_end = item->resumable) {
        if (may_end && (left <= 0 || out->length >= PAGE_BYTES_MAX))
            break;
        left--;
        json_put_comma(out);
        buffer_putc(out, '\n');
        json_write_report(&item->report, out);
        cursor.number = item->number;
    }
    buffer_puts(out, "\n]");
    CLEANUP_FREE char *next = item ? cursor_format(cursor) : NULL;
    json_put_text_member("next", next, out);
}

static void scan_totals(struct scan *scan, const struct run *run, const char *worker, struct measures *ret) {
    struct totals *totals = totals_new();
    scan_start(scan, run, worker, 0);
    for (const struct scanned *item; (item = scan_next(scan));)
        if (!item->enclosed)
            totals_add(totals, item->report.state, &item->report.measures);
    totals_finish(totals, ret);
    if (scan_damage(scan)->count > 0)
        damage_mark_totals(scan_damage(scan)->items, ret);
}

/* The kept totals still hold a report that was damaged later. They would contradict a page that lacks it. */
static void write_totals(struct route_call *call, struct scan *scan) {
    const struct query *query = &call->request->query;
    CLEANUP(run_summary_done) struct run_summary summary = {0};
    if (query->worker || scan_damage(scan)->count > 0 ||
        !kept_totals_read(call->database, call->run, &query->keys, &summary))
        scan_totals(scan, call->run, query->worker, &summary.totals);
    json_put_name("totals", &call->request->reply);
    json_write_totals(&summary.totals, &call->request->reply);
}

int route_pull(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    const struct run *run = call->run;
    struct buffer *out = &call->request->reply;
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &query->keys, SCAN_STREAM);
    json_put_opening(out);
    json_put_text_member("job", run->job, out);
    json_put_text_member("run_id", run->run_id, out);
    write_page(scan, run, query, out);
    if (query->totals)
        write_totals(call, scan);
    route_note_damage(call, run, scan);
    buffer_puts(out, "}\n");
    return 0;
}
