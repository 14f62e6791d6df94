/* Runs and their usage, over everything that is stored. */
#include <assert.h>

#include "core/base/text.h"
#include "core/format/json/runs.h"
#include "core/format/json/usage.h"
#include "core/query/key_filter.h"
#include "sink/routes/routes.h"
#include "sink/store/store_index.h"

#define RUNS_DEFAULT_LIMIT 100
#define ROWS_DEFAULT_LIMIT 1000

/* A page is held in memory, and a run takes some KiB. */
#define RUNS_LIMIT_MAX 1000

static struct run_filter filter_of(const struct query *query) {
    return (struct run_filter){query->job,      query->search,   query->labels,
                               query->since_ms, query->until_ms, query->states};
}

int route_runs(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    if (query->array_id && !query->job)
        return error_set(&call->error, -EINVAL, "\"array_id\" needs \"job\"");
    if (query->cursor.run > 0 || query->cursor.number > 0)
        return error_set(&call->error, -EINVAL, "\"cursor\" must be the \"next\" of an earlier reply");
    struct run_search search = {
        filter_of(query),
        query->array_id,
        query->run_cursor,
        query->run_cursor ? 0 : (size_t)query->offset,
        query->limit < 0 ? RUNS_DEFAULT_LIMIT : (size_t)MIN(query->limit, RUNS_LIMIT_MAX),
        query->changes,
    };
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    CLEANUP(run_page_done) struct run_page page = {0};
    int r = run_search(&store.index, &search, &page);
    if (r < 0)
        return r;
    call->sink->stats.values[STAT_DAMAGED_READS] += page.damaged;
    FOREACH (run, page.runs.items, page.runs.count) {
        key_filter_apply(&query->keys, &run->totals);
        key_filter_apply_to_notes(&query->keys, &run->totals.approximate);
    }
    json_write_runs(&page, &call->request->reply);
    return 0;
}

int route_usage(struct route_call *call) {
    assert(call);
    const struct query *query = &call->request->query;
    struct usage_query wanted = {filter_of(query), text_is_empty(query->by) ? USAGE_BY_JOB : query->by,
                                 query->sort};
    CLEANUP(store_index_done) struct store_index store;
    store_index_init(&store, call->database, query->job, &call->error);
    CLEANUP(usage_table_done) struct usage_table table = {0};
    int r = usage_table_compute(&store.index, &wanted, &table);
    if (r < 0)
        return r;
    call->sink->stats.values[STAT_DAMAGED_READS] += table.damaged;

    size_t first = MIN((size_t)(query->cursor.number ?: query->offset), table.rows.count);
    size_t count =
        MIN(query->limit < 0 ? ROWS_DEFAULT_LIMIT : (size_t)query->limit, table.rows.count - first);
    bool more = count > 0 && first + count < table.rows.count;
    CLEANUP_FREE char *next = more ? cursor_format((struct cursor){0, (int64_t)(first + count)}) : NULL;
    struct usage_table page = table;
    page.rows = (struct usage_rows){count > 0 ? table.rows.items + first : NULL, count};
    json_write_usage(&page, wanted.by, next, &call->request->reply);
    return 0;
}
