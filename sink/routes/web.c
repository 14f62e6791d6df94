/* The web page, and the view of a run that it asks for. */
#include <assert.h>

#include "core/base/text.h"
#include "core/format/html/html.h"
#include "core/format/html/view.h"
#include "core/format/json/parts.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

#define FINDINGS_OF_A_KIND 3

/* The page holds no reports, so it needs no token. It is told whether to ask for one. */
int route_web(struct route_call *call) {
    assert(call);
    const struct sink_options *options = call->sink->options;
    CLEANUP(buffer_done) struct buffer data = {0};
    buffer_puts(&data, "{\"sink\":{");
    json_put_flag_member("push_token", options->token_file, &data);
    json_put_flag_member("read_token", options->token_file || options->read_token_file, &data);
    buffer_puts(&data, "}}");
    html_write(data.data, &call->request->reply);
    return 0;
}

struct stored_history {
    struct chart_source source;
    struct database *database;
    const struct run *run;
    struct history history;
};

static const struct history *load_history(struct chart_source *source, const char *worker,
                                          const struct text_list *keys) {
    struct stored_history *stored = CONTAINER_OF(source, struct stored_history, source);
    CLEANUP(scan_freep) struct scan *scan = scan_new(stored->database, keys, SCAN_STREAM);
    history_done(&stored->history);
    scan_start(scan, stored->run, worker, 0);
    for (const struct scanned *item; (item = scan_next(scan));)
        scan_history(scan, item, 0, &stored->history);
    return &stored->history;
}

int route_view(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    /* One worker's findings need its peers, so the whole run is read either way. */
    const struct text_list every_key = {0};
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &every_key, SCAN_KEEP);
    CLEANUP(report_view_done) struct report_list reports = {0};
    bool found = false;
    scan_start(scan, call->run, NULL, 0);
    for (struct scanned *item; (item = scan_next(scan));) {
        APPEND(&reports, &item->report);
        found |= !query->worker || text_equal(item->report.worker, query->worker);
    }
    route_note_damage(call, call->run, scan);
    if (!found)
        return error_set(&call->error, -ENOENT, "job \"%.200s\" has no worker \"%.200s\" here", query->job,
                         query->worker ?: "");

    struct stored_history stored = {{load_history}, call->database, call->run, {.wants_samples = true}};
    struct view_request request = {
        .worker = query->worker,
        .search = query->search,
        .order = query->order,
        .page = (size_t)query->page,
        .findings_of_a_kind = query->limit < 0 ? FINDINGS_OF_A_KIND : (size_t)query->limit,
        .from_ms = query->since_ms,
        .to_ms = query->until_ms,
    };
    html_write_view(&reports, &request, &stored.source, &call->request->reply);
    history_done(&stored.history);
    return 0;
}
