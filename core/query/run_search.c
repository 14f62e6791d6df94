#include "core/query/run_search.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/query/run_baseline.h"

/* A cause is looked for against the median of this many earlier runs, whose whole records it must load. */
#define EXPLAINING_RUNS 7

void run_page_done(struct run_page *page) {
    assert(page);
    run_record_list_done(&page->runs);
    free(page->next);
    *page = (struct run_page){0};
}

/* The earlier runs of one job that a page's runs are compared with. */
struct baseline {
    const struct run_place *oldest_listed;
    size_t past_oldest;
    struct run_rows rows;
};

static bool collect_baseline(struct run_row *row, void *context) {
    struct baseline *baseline = context;
    baseline->past_oldest += run_place_compare(&row->place, baseline->oldest_listed) > 0;
    run_rows_keep(&baseline->rows, row);
    return baseline->past_oldest < BASELINE_RUNS_MAX;
}

static void mark_run(struct row_finder *finder, struct run_record *run, const struct run_row *earlier,
                     size_t count) {
    struct run_figures figures[BASELINE_RUNS_MAX];
    count = MIN(count, BASELINE_RUNS_MAX);
    for (size_t i = 0; i < count; i++)
        figures[i] = earlier[i].figures;
    run_baseline_compare(run, figures, count, BASELINE_RUNS_MIN, true, &run->changes);
    if (run->changes.count == 0)
        return;
    CLEANUP(run_record_list_done) struct run_record_list usual = {0};
    FOREACH (row, earlier, MIN(count, EXPLAINING_RUNS)) {
        struct run_record record;
        if (row_finder_load(finder, row, &record))
            APPEND(&usual, record);
    }
    run_baseline_explain(run, usual.items, usual.count, &run->changes);
}

/* A listed run, and the row that it came from. */
struct listed {
    const struct run_row *row;
    struct run_record *record;
};

/* One walk serves all the listed runs of a job, which are given newest first. */
static void mark_job(struct row_finder *finder, const struct run_filter *filter, const struct listed *runs,
                     size_t count) {
    struct baseline baseline = {&runs[count - 1].row->place};
    struct run_filter peers = {runs->row->place.job, .labels = filter->labels,
                               .states = 1U << STANDING_EXITED};
    row_finder_walk(finder, &peers, &runs->row->place, collect_baseline, &baseline);
    size_t older = 0;
    FOREACH (run, runs, count) {
        while (older < baseline.rows.count &&
               run_place_compare(&baseline.rows.items[older].place, &run->row->place) <= 0)
            older++;
        if (older < baseline.rows.count)
            mark_run(finder, run->record, baseline.rows.items + older, baseline.rows.count - older);
    }
    run_rows_done(&baseline.rows);
}

static int compare_by_job(const void *left, const void *right) {
    const struct run_place *a = &((const struct listed *)left)->row->place,
                           *b = &((const struct listed *)right)->row->place;
    return strcmp(a->job, b->job) ?: run_place_compare(a, b);
}

/* A run that failed, or has not ended, differs for that reason alone, and is not marked. */
static void mark_runs(struct row_finder *finder, const struct run_filter *filter, const struct run_rows *rows,
                      struct run_record *records) {
    CLEANUP_FREE struct listed *ended = xcalloc(rows->count + 1, sizeof(*ended));
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (records[i].outline.place.job && records[i].outline.figures.state == STANDING_EXITED)
            ended[count++] = (struct listed){&rows->items[i], &records[i]};
    qsort(ended, count, sizeof(*ended), compare_by_job);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && text_equal(ended[end].row->place.job, ended[first].row->place.job))
            end++;
        mark_job(finder, filter, ended + first, end - first);
    }
}

struct run_record *run_search_load(struct row_finder *finder, const struct run_filter *filter,
                                   const struct run_rows *rows, bool marked) {
    assert(finder && filter && rows);
    struct run_record *records = xcalloc(rows->count + 1, sizeof(*records));
    for (size_t i = 0; i < rows->count; i++)
        row_finder_load(finder, &rows->items[i], &records[i]);
    if (marked && !finder->array_id)
        mark_runs(finder, filter, rows, records);
    return records;
}

struct paging {
    size_t to_skip, limit;
    struct run_rows rows;
    bool more;
};

static bool collect_page(struct run_row *row, void *context) {
    struct paging *paging = context;
    if (paging->to_skip > 0)
        paging->to_skip--;
    else if (paging->rows.count < paging->limit)
        run_rows_keep(&paging->rows, row);
    else
        paging->more = true;
    return !paging->more;
}

int run_search(struct run_index *index, const struct run_search *search, struct run_page *ret) {
    assert(index && search && ret);
    CLEANUP(run_place_done) struct run_place after = {0};
    if (!text_is_empty(search->cursor) && !run_place_parse(search->cursor, &after))
        return error_set(index->error, -EINVAL, "\"cursor\" must be the \"next\" of an earlier reply");
    CLEANUP(row_finder_done) struct row_finder finder = {index, search->array_id};
    struct paging paging = {search->offset, search->limit};
    row_finder_walk(&finder, &search->filter, after.job ? &after : NULL, collect_page, &paging);

    const struct run_rows *rows = &paging.rows;
    CLEANUP_FREE struct run_record *records = run_search_load(&finder, &search->filter, rows, search->marked);
    FOREACH (record, records, rows->count)
        if (record->outline.place.job)
            APPEND(&ret->runs, *record);
    if (paging.more && rows->count > 0)
        ret->next = run_place_format(&rows->items[rows->count - 1].place);
    run_rows_done(&paging.rows);
    ret->damaged = index->damaged;
    return index->status;
}
