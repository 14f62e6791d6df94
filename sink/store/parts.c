#include "sink/store/parts.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "sink/store/rows.h"

struct run parts_narrow(const struct run *run, const struct run_part *part) {
    assert(run && part);
    struct run narrowed = *run;
    narrowed.part = *part;
    narrowed.cut = part->attempts != run->attempts;
    return narrowed;
}

/* Starts as {0}. */
struct array_tasks {
    struct array_task {
        int64_t started_ms;
        char *array_id;
    } * items;
    size_t count, capacity;
};

static int compare_start_to_part(const void *started_ms, const void *item) {
    const struct run_part *part = item;
    return (*(const int64_t *)started_ms > part->last_started_ms) -
           (*(const int64_t *)started_ms < part->started_ms);
}

/* A part belongs to the array that the first of its attempts to name one names. */
static void name_arrays(const struct run_parts *parts, struct array_tasks *tasks, struct text_list *ret) {
    for (size_t i = 0; i < parts->count; i++)
        text_list_add(ret, "");
    FOREACH (task, tasks->items, tasks->count) {
        const struct run_part *part =
            bsearch(&task->started_ms, parts->items, parts->count, sizeof(*part), compare_start_to_part);
        if (part && !*ret->items[part - parts->items])
            xreplace(&ret->items[part - parts->items], task->array_id);
        free(task->array_id);
    }
    free(tasks->items);
}

/* The store ranks whole runs, and distrusts a start in the future once a later attempt has arrived (write.c).
 * This does the same among the parts of one run. */
static int64_t rank_part(const struct run *run, const struct run_part *part) {
    if (*run->run_id)
        return run->last_started_ms;
    int64_t rank_ms = part->last_number < run->attempts
                          ? group_start_rank(part->last_started_ms, clock_wall_ms())
                          : part->last_started_ms;
    return MIN(rank_ms, run->last_started_ms);
}

void parts_list_unrecorded(struct scan *scan, const struct run *run, const struct unrecorded *unrecorded,
                           struct run_parts *ret, struct text_list *ret_array_ids) {
    assert(scan && run && unrecorded && ret && ret->count == 0 && ret_array_ids);
    struct run rest = *run;
    rest.part = (struct run_part){unrecorded->from_ms, INT64_MAX, 0, unrecorded->first_number, INT64_MAX};
    rest.cut = unrecorded->from_ms > 0;
    struct run_cutter cutter = {0};
    struct array_tasks tasks = {0};
    scan_start(scan, &rest, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan));) {
        const struct report *report = &item->report;
        run_cutter_add(&cutter, report, report->state, 0, item->number);
        const char *array_id = text_map_get(&report->scheduler, "array_id");
        if (array_id)
            APPEND(&tasks, (struct array_task){report->started_ms, xstrdup(array_id)});
    }
    run_cutter_finish(&cutter, !*run->run_id, ret);
    FOREACH (part, ret->items, ret->count)
        part->rank_ms = rank_part(run, part);
    name_arrays(ret, &tasks, ret_array_ids);
}

struct run_record parts_sum(struct scan *scan, const struct run *run, const struct run_part *part,
                            const char *array_id) {
    assert(scan && run && part);
    struct run narrowed = parts_narrow(run, part);
    struct run_recorder *recorder =
        run_recorder_new(&(struct run_place){run->job, run->run_id, part->rank_ms, part->started_ms},
                         text_is_empty(array_id) ? NULL : array_id);
    scan_start(scan, &narrowed, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan));)
        run_recorder_add(recorder, &item->report, item->enclosed);
    struct run_record record = run_recorder_finish(recorder);
    if (scan_damage(scan)->count > 0) {
        damage_mark_totals(scan_damage(scan)->items, &record.totals);
        record.usage.approximate = record.usage.known;
        FOREACH (share, record.outline.shares.items, record.outline.shares.count)
            share->usage.approximate = share->usage.known;
    }
    return record;
}

static void add_unrecorded(struct database *database, struct scan *scan, const struct run *run,
                           struct run_parts *ret) {
    struct unrecorded unrecorded;
    CLEANUP(text_list_done) struct text_list array_ids = {0};
    if (records_find_unrecorded(database, run->id, &unrecorded))
        parts_list_unrecorded(scan, run, &unrecorded, ret, &array_ids);
}

static int compare_parts(const void *left, const void *right) {
    const struct run_part *a = left, *b = right;
    return run_place_compare(&(struct run_place){"", "", a->rank_ms, a->started_ms},
                             &(struct run_place){"", "", b->rank_ms, b->started_ms});
}

void parts_list_newest(struct database *database, struct scan *scan, const struct run *run, int64_t count,
                       struct run_parts *ret) {
    assert(database && scan && run && ret);
    add_unrecorded(database, scan, run, ret);
    records_list_parts(database, run, count, ret);
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(*ret->items), compare_parts);
    ret->count = MIN(ret->count, (size_t)count);
}

bool parts_choose(struct database *database, struct run *run, struct part_choice choice) {
    assert(database && run);
    if (*run->run_id || choice.kind == PART_ALL || (choice.kind == PART_LATEST && run->attempts <= 1))
        return true;
    const struct text_list one_key = {(char *[]){"cpu_ns"}, 1};
    CLEANUP(scan_freep) struct scan *scan = scan_new(database, &one_key, SCAN_STREAM);
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    if (choice.kind == PART_LATEST) {
        parts_list_newest(database, scan, run, 1, &parts);
    } else {
        add_unrecorded(database, scan, run, &parts);
        records_find_part(database, run->id, choice.at_ms, &parts);
    }
    const struct run_part *part = run_parts_choose(&parts, choice);
    if (part)
        *run = parts_narrow(run, part);
    return part || choice.kind == PART_LATEST;
}

struct part_choice parts_choice_of_attempt(struct database *database, int64_t run, int64_t number) {
    assert(database);
    sqlite3_stmt *row = SQL(database, "SELECT details FROM attempts WHERE run = ? AND number = ?",
                            SQL_INTEGER(run), SQL_INTEGER(number));
    struct report head = {0};
    struct packed details = database_step(database, row) ? column_packed(row, 0) : (struct packed){0};
    return details.at && unpack_head(&details, &head) ? (struct part_choice){PART_AT, head.started_ms}
                                                      : (struct part_choice){PART_LATEST};
}
