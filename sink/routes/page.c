/* The web page, and the view of a run that it asks for. */
#include "sink/routes/page.h"

#include "core/base/text.h"
#include "core/format/html.h"
#include "core/format/html_view.h"
#include "core/format/json_analysis.h"
#include "sink/store/scan.h"

/* The page holds no reports, so it needs no token. It is told whether to ask for one. */
int route_page(struct sink *sink, UNUSED struct database *database, struct exchange *exchange,
               UNUSED struct error *error) {
    const struct sink_options *options = sink->options;
    CLEANUP(buffer_done) struct buffer data = {0};
    buffer_puts(&data, "{\"sink\":{");
    json_put_flag_member("push_token", options->token_file, &data);
    json_put_flag_member("read_token", options->token_file || options->read_token_file, &data);
    buffer_puts(&data, "}}");
    html_write(data.data, &exchange->reply);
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

int route_view(UNUSED struct sink *sink, struct database *database, struct exchange *exchange,
               struct error *error) {
    const struct query *query = &exchange->query;
    CLEANUP(run_list_done) struct run_list runs = {0};
    int r = query_find_run(query, database, &runs, error);
    if (r < 0)
        return r;

    /* One worker's findings need its peers, so the whole run is read either way. */
    const struct text_list every_key = {0};
    CLEANUP(scan_freep) struct scan *scan = scan_new(database, &every_key, SCAN_KEEP);
    CLEANUP(report_list_done) struct report_list reports = {0};
    bool found = false;
    scan_start(scan, &runs.items[0], NULL, 0);
    for (struct scanned *item; (item = scan_next(scan));) {
        APPEND(&reports, report_ref(&item->report));
        found |= !query->worker || text_equal(item->report.worker, query->worker);
    }
    if (!found)
        return error_set(error, -ENOENT, "job \"%.200s\" has no worker \"%.200s\" here", query->job,
                         query->worker ?: "");

    struct stored_history stored = {{load_history}, database, &runs.items[0]};
    struct view_scope scope = {!query->worker, query->worker, query->worker, SIZE_MAX};
    html_write_view(&reports, &scope, &stored.source, &exchange->reply);
    history_done(&stored.history);
    return 0;
}
