#include "sink/store/store_index.h"

#include <assert.h>

#include "sink/store/parts.h"

static int sum_listed(struct run_index *index, const struct listed_part *listed, struct run_record *ret) {
    struct store_index *store = CONTAINER_OF(index, struct store_index, index);
    *ret = parts_sum(store->scan, &store->unrecorded.items[listed->run], &listed->part, listed->array_id);
    return 0;
}

static void walk_stored(struct run_index *index, const struct run_scope *scope, run_visitor *visit,
                        void *context) {
    struct database *database = CONTAINER_OF(index, struct store_index, index)->database;
    int64_t damaged = records_walk(database, scope, visit, context);
    index->damaged += damaged;
}

static int load_stored(struct run_index *index, const struct run_outline *outline, struct run_record *ret) {
    return records_load(CONTAINER_OF(index, struct store_index, index)->database, outline, ret);
}

static void list_parts(struct store_index *store, const struct run *run) {
    struct unrecorded rest;
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    CLEANUP(text_list_done) struct text_list array_ids = {0};
    if (records_find_unrecorded(store->database, run->id, &rest))
        parts_list_unrecorded(store->scan, run, &rest, &parts, &array_ids);
    for (size_t i = 0; i < parts.count; i++)
        run_index_list(&store->index, run->job, run->run_id, array_ids.items[i], &parts.items[i],
                       run - store->unrecorded.items);
}

void store_index_init(struct store_index *store, struct database *database, const char *job,
                      struct error *error) {
    assert(store && database);
    static const struct text_list every_key;
    *store = (struct store_index){
        {sum_listed, walk_stored, load_stored, error}, database, scan_new(database, &every_key, SCAN_STREAM)};
    runs_list_unrecorded(database, job, &store->unrecorded);
    FOREACH (run, store->unrecorded.items, store->unrecorded.count)
        list_parts(store, run);
}

void store_index_done(struct store_index *store) {
    assert(store);
    run_index_done(&store->index);
    scan_free(store->scan);
    run_list_done(&store->unrecorded);
}
