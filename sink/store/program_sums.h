/* The programs of some attempts, summed so that an attempt can be taken out again. */
#pragma once

#include "sink/store/pack.h"

/* Sorted by name. Starts as {0}. */
struct program_sums {
    struct program_sum {
        struct program program;           /* its peak is the highest ever added */
        int64_t attempts[PROGRAM_FIELDS]; /* that have each figure */
    } * items;
    size_t count, capacity;
};

void program_sums_done(struct program_sums *sums);

/* `sign` is as for sums_add. Returns false if a sum overflows, or the names are too many to be worth keeping.
 */
bool program_sums_add(struct program_sums *sums, const struct program_map *programs, int sign);

void program_sums_pack(const struct program_sums *sums, struct buffer *out);
void program_sums_unpack(struct packed *packed, struct program_sums *ret);

/* The rows are made in the arena, and borrow their names. */
struct program_map program_sums_rows(const struct program_sums *sums, struct obstack *arena);
