#include "collectors/programs/settle.h"

#include <assert.h>

#include "collectors/programs/rows.h"
#include "core/base/cleanup.h"

static int children_first(const void *a, const void *b) {
    uint64_t left = (*(struct program_record *const *)a)->order,
             right = (*(struct program_record *const *)b)->order;
    return (left < right) - (left > right);
}

/* A child that outlives its parent is reaped by another. */
static bool was_reaped_by_parent(const struct program_record *record) {
    const struct program_record *parent = record->parent;
    return parent && !(parent->end_is_timed && record->end_is_timed && parent->ended_ns < record->ended_ns);
}

/* Can no other child of the parent have come and gone since the sample before? */
static bool ended_alone(const struct record_table *table, const struct program_record *record,
                        const struct snapshot *snapshot) {
    const struct program_record *parent = record->parent;
    if (!was_reaped_by_parent(record) || parent->children_just_ended != 1 ||
        !(parent->process ? parent->process->ran : parent == table->root && table->command_ended))
        return false;
    bool all_followed =
        record->followed && !table->events_lost && (!parent->process || parent->process->threads == 1);
    return all_followed || snapshot->host_births <= table->births;
}

/* What its parent has newly gathered is then what it used after its last sample. */
static void take_last_interval(struct program_record *record) {
    struct amounts last = amounts_above(record_unseen(record->parent), record->parent->unseen_before);
    if (record->followed)
        last.of[AMOUNT_CPU_NS] = 0; /* perf's figure is finer than the parent's ticks */
    amounts_add(&record->parent->accounted, last);
    bool io_known = record->parent->io_known;
    for (; record_is_wrapper(record) && record->children_just_ended == 1 && record->only_child;
         record = record->only_child)
        record->io_known |= io_known;
    record->io_known |= io_known;
    if (record->children_just_ended == 0) {
        amounts_add(&record->own, last);
    } else {
        amounts_raise(&record->gathered, record->accounted);
        amounts_add(&record->gathered, last);
    }
}

static void retire(struct record_table *table, struct program_record *record) {
    struct program_record *parent = record->parent;
    rows_credit(&table->rows, record);
    step_table_leave(&table->steps, record);
    if (parent)
        parent->children_just_ended = 0;
    if (parent && parent->only_child == record) {
        parent->only_child = NULL;
        parent->only_child_command = intern(record_command(record));
    }
    if (record == table->root)
        table->root = NULL;
    record->retired = true;
}

void settle_ended(struct record_table *table, const struct snapshot *snapshot) {
    assert(table && snapshot);
    struct record_list *ended = &table->ended;
    if (ended->count > 1)
        qsort(ended->items, ended->count, sizeof(*ended->items), children_first);
    FOREACH (record, ended->items, ended->count) {
        if (was_reaped_by_parent(*record)) {
            amounts_add(&(*record)->parent->accounted, record_total(*record));
            (*record)->parent->children_just_ended++;
        }
    }
    FOREACH (record, ended->items, table->traced ? 0 : ended->count)
        if (ended_alone(table, *record, snapshot))
            take_last_interval(*record);
    FOREACH (record, ended->items, ended->count)
        retire(table, *record);
    FOREACH (record, table->open.items, ended->count > 0 ? table->open.count : 0)
        if ((*record)->parent && (*record)->parent->retired)
            (*record)->parent = NULL;
    FOREACH (record, ended->items, ended->count)
        record_free(*record);
    free(ended->items);
    *ended = (struct record_list){0};
    table->births = 0;
}
