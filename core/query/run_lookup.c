#include "core/query/run_lookup.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/model/run_address.h"

/* Stands for the job in an address, of which only the rest is wanted. */
#define ANY_JOB "j"

char *run_row_name(const struct run_row *row) {
    assert(row);
    if (!row->array && *row->place.run_id)
        return xstrdup(row->place.run_id);
    CLEANUP_FREE char *ref = row->array ? run_address_of_array(ANY_JOB, run_row_array_id(row))
                                        : run_address_of_start(ANY_JOB, row->place.started_ms);
    return xstrdup(ref + strlen(ANY_JOB "@"));
}

void run_lookup_done(struct run_lookup *lookup) {
    assert(lookup);
    run_rows_done(&lookup->newer);
    run_rows_done(&lookup->found);
    run_rows_done(&lookup->older);
    row_finder_done(&lookup->finder);
    free(lookup->array_id);
    *lookup = (struct run_lookup){0};
}

struct looking {
    const char *name;
    const struct run_choice *choice;
    struct run_lookup *lookup;
};

static bool has_name(const struct run_row *row, const struct looking *looking) {
    const struct run_choice *choice = looking->choice;
    if (row->array)
        return choice->kind == CHOICE_ARRAY && text_equal(run_row_array_id(row), choice->array_id);
    if (*row->place.run_id)
        return text_equal(row->place.run_id, looking->name);
    return choice->kind == CHOICE_STARTED && row->place.started_ms == choice->number;
}

static bool visit_row(struct run_row *row, void *context) {
    struct looking *looking = context;
    struct run_lookup *lookup = looking->lookup;
    struct run_rows *slot = lookup->found.count > 0  ? &lookup->older
                            : has_name(row, looking) ? &lookup->found
                                                     : &lookup->newer;
    run_rows_done(slot);
    run_rows_keep(slot, row);
    return slot != &lookup->older;
}

static bool find_task(const struct run_outline *outline, void *context) {
    struct looking *looking = context;
    if (!outline->array_id || !has_name(&(struct run_row){outline->place}, looking))
        return true;
    looking->lookup->array_id = xstrdup(outline->array_id);
    return false;
}

static void walk(struct run_index *index, const char *job, struct looking *looking) {
    struct run_lookup *lookup = looking->lookup;
    lookup->finder = (struct row_finder){index, lookup->array_id};
    row_finder_walk(&lookup->finder, &(struct run_filter){job}, NULL, visit_row, looking);
}

int run_lookup(struct run_index *index, const char *job, const char *name, struct run_lookup *ret) {
    assert(index && job && name && ret);
    CLEANUP_FREE char *address = run_address(ANY_JOB, name);
    CLEANUP(run_choice_done) struct run_choice choice = run_address_parse_choice(address);
    struct looking looking = {name, &choice, ret};
    walk(index, job, &looking);
    if (ret->found.count == 0) {
        run_lookup_done(ret);
        run_index_walk(index, &(struct run_scope){job}, find_task, &looking);
        if (ret->array_id)
            walk(index, job, &looking);
    }
    if (index->status < 0 || ret->found.count > 0)
        return index->status;
    return error_set(index->error, -ENOENT, "job \"%.200s\" has no run \"%.200s\" here", job, name);
}
