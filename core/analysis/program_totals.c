#include "core/analysis/program_totals.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/base/text.h"

/* A running process is read a moment before or after the total is. So much CPU time deserves no row. */
#define SKEW_MIN_NS NS_PER_MS
#define SKEW_SHARE 500

static const enum program_field summed[] = {PROGRAM_CPU_NS, PROGRAM_READ_BYTES, PROGRAM_WRITE_BYTES};

/* FIGURE_ABSENT if there is no such counter. */
static int64_t total_of(const struct measures *measures, enum program_field field) {
    const struct value *total = series_map_get(&measures->counters, program_field_names[field]);
    return total ? value_to_integer(*total) : FIGURE_ABSENT;
}

static int64_t sum_of(const struct program_map *rows, enum program_field field) {
    int64_t sum = 0;
    FOREACH (row, rows->items, rows->count)
        sum = saturating_add(sum, MAX(row->of[field], 0));
    return sum;
}

void programs_add_unattributed(struct measures *measures) {
    assert(measures);
    struct program rest = program_named(PROGRAM_UNATTRIBUTED);
    bool lacking = false;
    FOREACH (field, summed, measures->programs.count > 0 ? ELEMENTSOF(summed) : 0) {
        int64_t total = total_of(measures, *field);
        if (total != FIGURE_ABSENT)
            rest.of[*field] = MAX(total - sum_of(&measures->programs, *field), 0);
        lacking |= rest.of[*field] > 0;
    }
    if (lacking)
        program_map_add(&measures->programs, &rest);
}

static struct program *largest(const struct program_map *rows, enum program_field field) {
    struct program *best = rows->items;
    FOREACH (row, rows->items, rows->count)
        if (row->of[field] > best->of[field])
            best = row;
    return best;
}

/* Rows that are differences are the least certain, so they give way first. The others then shrink in
 * proportion. */
static void take_off(struct program_map *rows, enum program_field field, int64_t total) {
    int64_t excess = sum_of(rows, field) - total;
    FOREACH (row, rows->items, rows->count) {
        if (excess > 0 && row->of[field] > 0 && program_is_remainder(row) &&
            !text_equal(row->key, PROGRAM_OTHERS)) {
            int64_t part = MIN(excess, row->of[field]);
            row->of[field] -= part;
            excess -= part;
        }
    }
    if (excess <= 0)
        return;
    FOREACH (row, rows->items, rows->count)
        if (row->of[field] > 0)
            row->of[field] = (int64_t)((__int128)row->of[field] * total / (total + excess));
    largest(rows, field)->of[field] += total - sum_of(rows, field);
}

static void drop_empty_remainders(struct program_map *rows) {
    for (size_t i = rows->count; i-- > 0;) {
        bool empty = program_is_remainder(&rows->items[i]);
        FOREACH (figure, rows->items[i].of, PROGRAM_FIELDS)
            empty &= *figure <= 0;
        if (empty)
            MAP_ERASE(rows, &rows->items[i]);
    }
}

void programs_match_totals(struct measures *measures) {
    assert(measures);
    struct program_map *rows = &measures->programs;
    if (rows->count == 0)
        return;
    FOREACH (field, summed, ELEMENTSOF(summed)) {
        int64_t total = total_of(measures, *field);
        if (total != FIGURE_ABSENT)
            take_off(rows, *field, total);
        FOREACH (row, rows->items, total == FIGURE_ABSENT ? rows->count : 0)
            row->of[*field] = FIGURE_ABSENT;
    }
    int64_t total_ns = total_of(measures, PROGRAM_CPU_NS), skew_ns = total_ns - sum_of(rows, PROGRAM_CPU_NS);
    if (skew_ns > 0 && skew_ns <= MAX(SKEW_MIN_NS, total_ns / SKEW_SHARE))
        largest(rows, PROGRAM_CPU_NS)->of[PROGRAM_CPU_NS] += skew_ns;
    programs_add_unattributed(measures);
    drop_empty_remainders(rows);
    program_map_trim(rows, PROGRAMS_KEPT);
}
