#include "sink/store/program_sums.h"

#include <assert.h>

/* Every commit writes the sums again, so past this many names a scan at each read costs less. */
#define NAMES_MAX 1024

void program_sums_done(struct program_sums *sums) {
    assert(sums);
    FOREACH (sum, sums->items, sums->count)
        intern_release(sum->program.key);
    free(sums->items);
    *sums = (struct program_sums){0};
}

static bool add_row(struct program_sums *sums, const struct program *row, int sign) {
    struct program_sum *sum = MAP_ENSURE(sums, row->key);
    bool fits = true, empty = true;
    for (int field = 0; field < PROGRAM_FIELDS; field++) {
        int64_t *total = &sum->program.of[field];
        if (row->of[field] != FIGURE_ABSENT) {
            sum->attempts[field] += sign;
            if (field != PROGRAM_RSS_PEAK_BYTES)
                fits &= !__builtin_add_overflow(*total, sign * row->of[field], total);
            else
                *total = sum->attempts[field] > 0 ? MAX(*total, row->of[field]) : 0;
        }
        fits &= sum->attempts[field] >= 0;
        empty &= sum->attempts[field] == 0;
    }
    if (empty)
        MAP_ERASE(sums, sum);
    return fits;
}

bool program_sums_add(struct program_sums *sums, const struct program_map *programs, int sign) {
    assert(sums && programs);
    FOREACH (row, programs->items, programs->count)
        if (!add_row(sums, row, sign))
            return false;
    return sums->count <= NAMES_MAX;
}

void program_sums_pack(const struct program_sums *sums, struct buffer *out) {
    assert(sums && out);
    put_unsigned(PROGRAM_FIELDS, out);
    put_unsigned(sums->count, out);
    FOREACH (sum, sums->items, sums->count) {
        pack_text(sum->program.key, out);
        for (int field = 0; field < PROGRAM_FIELDS; field++) {
            put_signed(sum->attempts[field], out);
            put_signed(sum->program.of[field], out);
        }
    }
}

void program_sums_unpack(struct packed *packed, struct program_sums *ret) {
    assert(packed && ret);
    size_t fields = get_at_most(packed, PROGRAM_FIELDS);
    for (size_t left = get_count(packed); left > 0; left--) {
        struct program_sum *sum = MAP_ENSURE(ret, unpack_text(packed));
        for (size_t field = 0; field < fields; field++) {
            sum->attempts[field] = get_signed(packed);
            sum->program.of[field] = get_signed(packed);
        }
    }
}

struct program_map program_sums_rows(const struct program_sums *sums, struct obstack *arena) {
    assert(sums && arena);
    struct program_map rows = {arena_allocate(arena, sums->count * sizeof(struct program))};
    FOREACH (sum, sums->items, sums->count) {
        struct program *row = &rows.items[rows.count++];
        *row = sum->program;
        for (int field = 0; field < PROGRAM_FIELDS; field++)
            if (sum->attempts[field] == 0)
                row->of[field] = FIGURE_ABSENT;
    }
    return rows;
}
