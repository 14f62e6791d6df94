/* What the web page shows above one run: jobs, a job's runs, two runs side by side, and usage. */
#include <assert.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/html/comparison_view.h"
#include "core/format/html/run_lists.h"
#include "core/format/html/usage_view.h"
#include "core/format/json/parts.h"
#include "core/format/json/reply_parts.h"
#include "core/query/job_rows.h"
#include "sink/routes/routes.h"
#include "sink/store/latest_outlines.h"
#include "sink/store/parts.h"
#include "sink/store/store_index.h"

/* With more jobs, a seek for each may cost more than one pass over all runs. */
#define SOUGHT_JOBS_MAX 5000

static struct run_filter filter_of(const struct query *query) {
    return (struct run_filter){query->job, NULL, query->labels, query->since_ms, query->until_ms};
}

static struct buffer *open_reply(struct route_call *call) {
    buffer_putc(&call->request->reply, '{');
    json_put_integer_member("made_ms", clock_wall_ms(), &call->request->reply);
    return &call->request->reply;
}

static int close_reply(struct route_call *call, const struct run_index *index) {
    call->sink->stats.values[STAT_DAMAGED_READS] += index->damaged;
    json_close_reply(NULL, index->damaged, &call->request->reply);
    return index->status;
}

static int need(const char *name, const char *value, struct error *error) {
    return text_is_empty(value) ? error_set(error, -EINVAL, "\"%s\" is missing", name) : 0;
}

int route_web_jobs(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    CLEANUP(run_ranking_done) struct run_ranking ranking;
    int r = run_ranking_init(&ranking, query->order, query->states, (size_t)query->page, &call->error);
    if (r < 0)
        return r;
    struct run_filter filter = {NULL, query->search, query->labels, query->since_ms, query->until_ms};
    bool filters = filter.search || filter.labels.count > 0 || filter.since_ms > 0 || filter.until_ms > 0;
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, NULL, &call->error);
    CLEANUP(row_finder_done) struct row_finder finder = {&store.index};
    CLEANUP(job_candidates_done) struct job_candidates jobs = {0};
    if (!filters && latest_outlines_choose(call->database, &ranking, SOUGHT_JOBS_MAX, &jobs)) {
        job_rows_seek(&finder, &jobs.names, &ranking);
        for (enum standing state = 0; state < STANDINGS; state++)
            run_ranking_count(&ranking, state, jobs.others[state]);
    } else {
        job_rows_scan(&finder, &filter, &ranking);
    }
    struct buffer *out = open_reply(call);
    json_put_flag_member("narrowed", filters, out);
    run_lists_put_table(&finder, &filter, &ranking, true, out);
    return close_reply(call, &store.index);
}

/* The search and the state narrow the table, and leave the trend whole. */
struct job_walk {
    const char *search;
    struct run_ranking *ranking;
    struct run_rows *trend;
    int64_t runs;
};

static bool is_found(const struct run_row *row, const char *search) {
    CLEANUP_FREE char *name = run_row_name(row);
    return strcasestr(name, search) != NULL;
}

static bool take_run(struct run_row *row, void *context) {
    struct job_walk *walk = context;
    if (walk->runs++ < TREND_RUNS_MAX)
        run_rows_keep(walk->trend, row);
    if (!walk->search || is_found(row, walk->search))
        run_ranking_offer(walk->ranking, row);
    return true;
}

static bool note_any(UNUSED const struct run_outline *outline, void *context) {
    *(bool *)context = true;
    return false;
}

static int need_runs(struct run_index *index, const struct query *query) {
    bool any = false;
    run_index_walk(index, &(struct run_scope){query->job, query->array_id}, note_any, &any);
    if (any || index->status < 0)
        return index->status;
    if (query->array_id)
        return error_set(index->error, -ENOENT, "job \"%.200s\" has no array \"%.200s\" here", query->job,
                         query->array_id);
    return error_set(index->error, -ENOENT, "there is no job \"%.255s\" here", query->job);
}

int route_web_runs(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    CLEANUP(run_ranking_done) struct run_ranking ranking;
    int r = run_ranking_init(&ranking, query->order, query->states, (size_t)query->page, &call->error);
    r = r ?: need("job", query->job, &call->error);
    if (r < 0)
        return r;
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    r = need_runs(&store.index, query);
    if (r < 0)
        return r;
    struct run_filter filter = filter_of(query);
    CLEANUP(row_finder_done) struct row_finder finder = {&store.index, query->array_id};
    CLEANUP(run_rows_done) struct run_rows trend = {0};
    struct job_walk walk = {query->search, &ranking, &trend};
    row_finder_walk(&finder, &filter, NULL, take_run, &walk);

    struct buffer *out = open_reply(call);
    json_put_integer_member("runs", walk.runs, out);
    run_lists_put_table(&finder, &filter, &ranking, false, out);
    run_lists_put_trend(&finder, &filter, &trend, out);
    return close_reply(call, &store.index);
}

int route_web_neighbours(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    int r = need("job", query->job, &call->error) ?: need("b", query->b, &call->error);
    if (r < 0)
        return r;
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    CLEANUP(run_lookup_done) struct run_lookup lookup = {0};
    r = run_lookup(&store.index, query->job, query->b, &lookup);
    if (r < 0)
        return r;
    run_lists_put_neighbours(&lookup, open_reply(call));
    return close_reply(call, &store.index);
}

/* Starts with its first two members set. */
struct side {
    struct route_call *call;
    struct scan *scan;
    struct run_lookup lookup;
    struct run_record record;
    struct report_list reports; /* borrowed from the scan */
    struct compared_run compared;
};

static void side_done(struct side *side) {
    report_view_done(&side->reports);
    run_record_done(&side->record);
    run_lookup_done(&side->lookup);
}

/* Returns false, and leaves the side without reports, if those of the run are no longer kept. */
static bool add_reports(const struct run_outline *outline, void *context) {
    struct side *side = context;
    struct database *database = side->call->database;
    const struct run_place *place = &outline->place;
    CLEANUP(run_list_done) struct run_list runs = {0};
    if (!runs_find(database, place->job, place->run_id, &runs) ||
        !parts_choose(database, runs.items, (struct part_choice){PART_AT, place->started_ms})) {
        side->compared.reports = NULL;
        return false;
    }
    scan_start(side->scan, runs.items, NULL, 0);
    for (struct scanned *item; (item = scan_next(side->scan));)
        APPEND(&side->reports, &item->report);
    route_note_damage(side->call, runs.items, side->scan);
    return true;
}

static int side_load(struct side *side, struct run_index *index, const char *name) {
    const char *job = side->call->request->query.job;
    int r = run_lookup(index, job, name, &side->lookup);
    if (r < 0)
        return r;
    const struct run_row *row = side->lookup.found.items;
    if (!row_finder_load(&side->lookup.finder, row, &side->record))
        return error_set(index->error, -EIO, "the summary of run \"%.200s\" is damaged", name);
    side->compared.record = &side->record;
    if (side->record.summary_only)
        return 0;
    side->compared.reports = &side->reports;
    if (row->array)
        run_index_walk(index, &(struct run_scope){job, run_row_array_id(row)}, add_reports, side);
    else
        add_reports(&(struct run_outline){row->place}, side);
    return 0;
}

int route_web_comparison(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    int r = need("job", query->job, &call->error) ?: need("b", query->b, &call->error);
    if (r < 0)
        return r;
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    const struct text_list every_key = {0};
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &every_key, SCAN_KEEP);
    CLEANUP(side_done) struct side a = {call, scan}, b = {call, scan};
    r = query->a ? side_load(&a, &store.index, query->a) : 0;
    r = r ?: side_load(&b, &store.index, query->b);
    if (r < 0)
        return r;

    struct buffer *out = open_reply(call);
    if (query->a)
        run_lists_put_run("a", a.lookup.found.items, &a.record, out);
    run_lists_put_neighbours(&b.lookup, out);
    comparison_view_put(&a.compared, &b.compared, out);
    return close_reply(call, &store.index);
}

int route_web_usage(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    struct usage_query wanted = {filter_of(query), text_is_empty(query->by) ? USAGE_BY_JOB : query->by};
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    CLEANUP(usage_table_done) struct usage_table table = {0};
    int r = usage_table_compute(&store.index, &wanted, &table);
    if (r < 0)
        return r;
    struct buffer *out = open_reply(call);
    json_put_text_member("by", wanted.by, out);
    struct usage_view view = {query->search, query->order, (size_t)query->page};
    return usage_view_put(&table, &view, out, &call->error) ?: close_reply(call, &store.index);
}
