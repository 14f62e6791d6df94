#include "core/query/run_rows.h"

#include <assert.h>
#include <uthash.h>

#include "core/base/text.h"

struct found_array {
    UT_hash_handle hh;
    char *key, *id;
    struct run_rows tasks; /* newest first */
    struct run_figures figures;
    int64_t started_ms;
    const struct text_map *labels;
    bool labelled; /* one of its tasks has the labels */
};

const char *run_row_array_id(const struct run_row *row) {
    assert(row);
    return row->array ? row->array->id : NULL;
}

int64_t run_row_started_ms(const struct run_row *row) {
    assert(row);
    return row->array ? row->array->started_ms : row->place.started_ms;
}

void run_rows_done(struct run_rows *rows) {
    assert(rows);
    FOREACH (row, rows->items, rows->count)
        run_place_done(&row->place);
    free(rows->items);
    *rows = (struct run_rows){0};
}

void run_rows_keep(struct run_rows *rows, const struct run_row *row) {
    assert(rows && row);
    struct run_row copy = *row;
    copy.place.job = xstrdup(row->place.job);
    copy.place.run_id = xstrdup(row->place.run_id);
    APPEND(rows, copy);
}

void row_finder_done(struct row_finder *finder) {
    assert(finder);
    struct found_array *array = finder->arrays;
    HASH_CLEAR(hh, finder->arrays);
    for (struct found_array *next; array; array = next) {
        next = array->hh.next;
        run_rows_done(&array->tasks);
        free(array->key);
        free(array->id);
        free(array);
    }
}

static bool add_task(const struct run_outline *task, void *context) {
    struct found_array *array = context;
    if (array->tasks.count == 0) {
        array->figures = task->figures;
        array->started_ms = task->place.started_ms;
    } else {
        run_figures_add_task(&array->figures, &array->started_ms, &task->figures, task->place.started_ms);
    }
    array->labelled |= run_filter_passes(&(struct run_filter){.labels = *array->labels}, task);
    run_rows_keep(&array->tasks, &(struct run_row){task->place, .id = task->id});
    return true;
}

static const struct found_array *find_array(struct row_finder *finder, const struct run_outline *task,
                                            const struct text_map *labels) {
    /* 0xff is in no UTF-8 text. */
    CLEANUP_FREE char *key = xasprintf("%s\xff%s", task->place.job, task->array_id);
    struct found_array *array;
    HASH_FIND_STR(finder->arrays, key, array);
    if (array)
        return array;
    array = NEW(struct found_array);
    *array = (struct found_array){.key = TAKE_POINTER(key), .id = xstrdup(task->array_id), .labels = labels};
    HASH_ADD_KEYPTR(hh, finder->arrays, array->key, strlen(array->key), array);
    run_index_walk(finder->index, &(struct run_scope){task->place.job, task->array_id}, add_task, array);
    return array;
}

struct row_walk {
    struct row_finder *finder;
    const struct run_filter *filter;
    bool (*visit)(struct run_row *row, void *context);
    void *context;
};

static bool array_passes(const struct found_array *array, char *job, struct run_filter filter) {
    filter.labels = (struct text_map){0};
    struct run_outline whole = {{job, array->id, .started_ms = array->started_ms}, .figures = array->figures};
    return array->labelled && run_filter_passes(&filter, &whole);
}

static bool visit_run(const struct run_outline *outline, void *context) {
    struct row_walk *walk = context;
    struct run_row row = {outline->place, outline->figures, outline->id};
    const struct found_array *array = outline->array_id && !walk->finder->array_id
                                          ? find_array(walk->finder, outline, &walk->filter->labels)
                                          : NULL;
    if (!array || array->tasks.count <= 1)
        return !run_filter_passes(walk->filter, outline) || walk->visit(&row, walk->context);
    if (array->tasks.items->id != outline->id || !array_passes(array, outline->place.job, *walk->filter))
        return true;
    row.figures = array->figures;
    row.array = array;
    return walk->visit(&row, walk->context);
}

void row_finder_walk(struct row_finder *finder, const struct run_filter *filter,
                     const struct run_place *after, bool (*visit)(struct run_row *row, void *context),
                     void *context) {
    assert(finder && filter && visit);
    run_index_walk(finder->index, &(struct run_scope){filter->job, finder->array_id, after}, visit_run,
                   &(struct row_walk){finder, filter, visit, context});
}

static bool load_run(struct run_index *index, const struct run_row *row, struct run_record *ret) {
    return run_index_load(index, &(struct run_outline){row->place, .id = row->id}, ret);
}

bool row_finder_load(struct row_finder *finder, const struct run_row *row, struct run_record *ret) {
    assert(finder && row && ret);
    const struct found_array *array = row->array;
    if (!array)
        return load_run(finder->index, row, ret);
    struct run_recorder *recorder = run_recorder_new(
        &(struct run_place){row->place.job, array->id, row->place.rank_ms, array->started_ms}, array->id);
    FOREACH (task, array->tasks.items, array->tasks.count) {
        CLEANUP(run_record_done) struct run_record record = {0};
        if (load_run(finder->index, task, &record))
            run_recorder_add_task(recorder, &record);
    }
    *ret = run_recorder_finish(recorder);
    if (ret->tasks > 0)
        return true;
    run_record_done(ret);
    return false;
}
