#include "collectors/programs/settle.h"

#include <assert.h>
#include <math.h>

#include "collectors/programs/rows.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "kernel/perf/perf_stream.h"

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

/* Was it read in this sample, so that what it has newly gathered is known? */
static bool was_just_read(const struct record_table *table, const struct program_record *record) {
    return record->process ? record->process->ran : record == table->root && table->command_ended;
}

static struct amounts newly_unseen(const struct program_record *record) {
    return amounts_above(record_unseen(record), record->unseen_before);
}

/* Can no other child of the parent have come and gone since the sample before? */
static bool ended_alone(const struct record_table *table, const struct program_record *record,
                        const struct snapshot *snapshot) {
    const struct program_record *parent = record->parent;
    if (!was_reaped_by_parent(record) || parent->children_just_ended != 1 || !was_just_read(table, parent))
        return false;
    bool all_followed =
        record->followed && !table->events_lost && (!parent->process || parent->process->threads == 1);
    return all_followed || snapshot->host_births <= table->births;
}

/* What its parent has newly gathered is then what it used after its last sample. */
static void take_last_interval(struct program_record *record) {
    struct amounts last = newly_unseen(record->parent);
    if (record->followed && perf_stream_has_whole_times())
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

/* The ancestor in whose count the record's last interval has arrived, or NULL. */
static struct program_record *gatherer_of(const struct record_table *table,
                                          const struct program_record *record) {
    for (; was_reaped_by_parent(record); record = record->parent)
        if (record->parent->process || record->parent == table->root)
            return was_just_read(table, record->parent) ? record->parent : NULL;
    return NULL;
}

/* What it would have used by now at the rates of its last interval. Unless its end is known, it is not taken
 * to have more than doubled its age, or one of a row of short children would get the usage of them all. */
static struct amounts at_last_rates(const struct program_record *record, const struct snapshot *snapshot) {
    struct amounts most = {0};
    if (record->read_ns != snapshot->previous_ns || record->growth_ns <= 0)
        return most;
    int64_t until_ns = record->end_is_timed ? record->ended_ns
                                            : MIN(snapshot->now_ns, 2 * record->read_ns - record->started_ns);
    double factor = (double)MAX(until_ns - record->read_ns, 0) / (double)MAX(record->growth_ns, NS_PER_MS);
    for (int amount = record->followed ? AMOUNT_READ_BYTES : 0; amount < AMOUNTS; amount++)
        most.of[amount] = (int64_t)fmin((double)record->growth.of[amount] * factor, 0x1p50);
    return most;
}

/* When several children end together, as in a pipeline, or others may have come and gone, nothing tells whose
 * the parent's new usage is. Those that were busy get it in proportion to their rates, and no more than those
 * allow. */
static void estimate_last_intervals(struct record_table *table, const struct snapshot *snapshot) {
    struct program_record *gatherer;
    FOREACH (record, table->ended.items, table->ended.count)
        if ((gatherer = gatherer_of(table, *record)))
            amounts_add(&gatherer->claimed, at_last_rates(*record, snapshot));
    FOREACH (record, table->ended.items, table->ended.count) {
        if (!(gatherer = gatherer_of(table, *record)))
            continue;
        struct amounts share = at_last_rates(*record, snapshot), left = newly_unseen(gatherer);
        struct amounts claimed = TAKE_VALUE(gatherer->claimed, amounts_above(gatherer->claimed, share));
        for (int amount = 0; amount < AMOUNTS; amount++)
            if (left.of[amount] < claimed.of[amount])
                share.of[amount] =
                    (int64_t)((__int128)share.of[amount] * left.of[amount] / claimed.of[amount]);
        amounts_add(&(*record)->own, share);
        amounts_add(&gatherer->accounted, share);
        amounts_add(&table->estimated, share);
        gatherer->estimated_ns += share.of[AMOUNT_CPU_NS];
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
    if (!table->traced)
        estimate_last_intervals(table, snapshot);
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
