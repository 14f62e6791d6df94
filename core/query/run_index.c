#include "core/query/run_index.h"

#include <assert.h>

#include "core/base/text.h"

/* A list comes to a run two or three times, and `usage` once. So only the first records are worth keeping. */
#define KEPT_RECORDS_MAX 1024

static void forget_record(struct listed_part *listed) {
    if (listed->record)
        run_record_done(listed->record);
    free(TAKE_POINTER(listed->record));
}

void run_index_done(struct run_index *index) {
    assert(index);
    FOREACH (listed, index->items, index->count) {
        forget_record(listed);
        run_place_done(&listed->place);
        free(listed->array_id);
    }
    free(index->items);
}

void run_index_list(struct run_index *index, const char *job, const char *run_id, const char *array_id,
                    const struct run_part *part, int64_t run) {
    assert(index && job && run_id && part && !index->sorted);
    APPEND(index, (struct listed_part){{xstrdup(job), xstrdup(run_id), part->rank_ms, part->started_ms},
                                       text_is_empty(array_id) ? NULL : xstrdup(array_id),
                                       *part,
                                       run});
}

/* -ENOENT is for a run that was pruned since it was listed. */
static bool note_outcome(struct run_index *index, int r) {
    index->damaged += r == -EBADMSG;
    if (r < 0 && r != -ENOENT && r != -EBADMSG)
        index->status = index->status ?: r;
    return r >= 0;
}

static bool sum_listed(struct run_index *index, const struct listed_part *listed, struct run_record *ret) {
    if (!note_outcome(index, index->sum_listed(index, listed, ret)))
        return false;
    ret->outline.id = -1 - (listed - index->items);
    return true;
}

struct walk {
    struct run_index *index;
    const struct run_scope *scope;
    run_visitor *visit;
    void *context;
    size_t next; /* of the listed runs */
    bool ended;
};

static bool is_in_scope(const struct listed_part *listed, const struct run_scope *scope) {
    return (!scope->job || text_equal(listed->place.job, scope->job)) &&
           (!scope->array_id || text_equal(listed->array_id, scope->array_id)) &&
           (!scope->after || run_place_compare(&listed->place, scope->after) > 0);
}

/* The record leaves its slot for the visit, in which the visitor may load the same run. */
static bool visit_listed(struct walk *walk, struct listed_part *listed) {
    struct run_index *index = walk->index;
    struct listed_part held = {.record = TAKE_POINTER(listed->record)};
    index->kept_records -= held.record != NULL;
    if (!held.record && !sum_listed(index, listed, held.record = NEW(struct run_record))) {
        forget_record(&held);
        return true;
    }
    bool go_on = walk->visit(&held.record->outline, walk->context);
    if (!listed->record && index->kept_records < KEPT_RECORDS_MAX) {
        listed->record = TAKE_POINTER(held.record);
        index->kept_records++;
    }
    forget_record(&held);
    return go_on;
}

/* Visits the listed runs that are newer than that place, or with NULL all that are left. */
static bool catch_up(struct walk *walk, const struct run_place *place) {
    struct run_index *index = walk->index;
    for (; !walk->ended && index->status == 0 && walk->next < index->count; walk->next++) {
        struct listed_part *listed = &index->items[walk->next];
        if (place && run_place_compare(&listed->place, place) > 0)
            break;
        if (is_in_scope(listed, walk->scope))
            walk->ended = !visit_listed(walk, listed);
    }
    return !walk->ended && index->status == 0;
}

static bool visit_stored(const struct run_outline *outline, void *context) {
    struct walk *walk = context;
    if (!catch_up(walk, &outline->place))
        return false;
    /* A run whose reports were dropped, and then sent again, is there in both forms for a moment. */
    if (walk->next > 0 && run_place_compare(&walk->index->items[walk->next - 1].place, &outline->place) == 0)
        return true;
    walk->ended = !walk->visit(outline, walk->context);
    return !walk->ended;
}

static int compare_listed(const void *a, const void *b) {
    return run_place_compare(&((const struct listed_part *)a)->place,
                             &((const struct listed_part *)b)->place);
}

void run_index_walk(struct run_index *index, const struct run_scope *scope, run_visitor *visit,
                    void *context) {
    assert(index && scope && visit);
    if (!index->sorted && index->count > 0)
        qsort(index->items, index->count, sizeof(*index->items), compare_listed);
    index->sorted = true;
    struct walk walk = {index, scope, visit, context};
    if (index->walk_stored)
        index->walk_stored(index, scope, visit_stored, &walk);
    catch_up(&walk, NULL);
}

bool run_index_load(struct run_index *index, const struct run_outline *outline, struct run_record *ret) {
    assert(index && outline && ret);
    *ret = (struct run_record){0};
    if (outline->id > 0)
        return note_outcome(index, index->load_stored(index, outline, ret));
    struct listed_part *listed = &index->items[-1 - outline->id];
    if (!listed->record)
        return sum_listed(index, listed, ret);
    *ret = TAKE_VALUE(*listed->record, (struct run_record){0});
    forget_record(listed);
    index->kept_records--;
    return true;
}
