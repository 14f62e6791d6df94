#include "agent/source/local_index.h"

#include <assert.h>

#include "agent/source/listing.h"

struct local_index {
    struct run_index index;
    struct run_listing runs;
};

static void local_index_done(struct local_index *local) {
    run_index_done(&local->index);
    run_listing_done(&local->runs);
}

static int sum_listed(struct run_index *index, const struct listed_part *listed, struct run_record *ret) {
    const struct listed_run *run = &CONTAINER_OF(index, struct local_index, index)->runs.items[listed->run];
    CLEANUP(report_list_done) struct report_list reports = {0};
    int r = listed_run_read(run, &reports, index->error);
    if (r < 0 || reports.count == 0)
        return r ?: -ENOENT;
    *ret = run_record_of(&listed->place, listed->array_id, &reports);
    FOREACH (attempt, run->items, run->count)
        ret->summary_only |= attempt->archived != NULL;
    return 0;
}

static int open_index(struct source *source, const char *job, struct local_index *ret, struct error *error) {
    ret->index = (struct run_index){sum_listed, .error = error};
    int r = run_listing_read(source, job, LIST_CUT | LIST_ARCHIVED, &ret->runs, error);
    FOREACH (run, ret->runs.items, ret->runs.count) {
        const char *array_id = NULL;
        FOREACH (attempt, run->items, run->count)
            array_id = array_id ?: text_map_get(&attempt->report->scheduler, "array_id");
        struct run_place place = listed_run_place(run);
        run_index_list(&ret->index, place.job, place.run_id, array_id, &run->part, run - ret->runs.items);
    }
    return r;
}

int local_search(struct source *source, const struct run_search *search, struct run_page *ret,
                 struct error *error) {
    assert(source && search && ret);
    CLEANUP(local_index_done) struct local_index local = {0};
    return open_index(source, search->filter.job, &local, error) ?: run_search(&local.index, search, ret);
}

int local_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
                struct error *error) {
    assert(source && query && ret);
    CLEANUP(local_index_done) struct local_index local = {0};
    return open_index(source, query->filter.job, &local, error)
               ?: usage_table_compute(&local.index, query, ret);
}
