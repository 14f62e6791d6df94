/* The sums over some attempts that have one layout. Attempts can be added and taken out again. Values are
 * matched by their place in the layout, so no key is looked at. */
#pragma once

#include "core/analysis/totals.h"
#include "sink/store/exact_sum.h"
#include "sink/store/program_sums.h"

/* Starts as {0}, and is so again once its last attempt has been taken out. */
struct sums {
    int64_t attempts;
    size_t series_count, peak_count, summary_count;
    struct series_sum {
        int64_t integers;
        struct exact_sum fractions;
    } * series;          /* the counters, then the gauges */
    struct value *peaks; /* the highest ever added: taking an attempt out does not lower them */
    struct summary_sum {
        struct sketch sketch;
        struct exact_sum sum;
    } * summaries;
    struct program_sums programs;
};

void sums_done(struct sums *sums);

/* `sign` is 1 to add an attempt, and -1 to take it out. Returns false if a sum overflows or the measures do
 * not fit, after which the sums mean nothing. */
bool sums_add(struct sums *sums, const struct measures *measures, int sign);

void sums_pack(const struct sums *sums, struct buffer *out);

/* Returns false if the bytes are damaged. Call sums_done either way. */
bool sums_unpack(struct packed packed, struct sums *ret);

/* Merges the wanted sums into `totals`, with `arena` for scratch. Returns false if they are not of this
 * layout. */
bool sums_merge_into(const struct sums *sums, const struct stored_layout *layout, enum report_state state,
                     struct obstack *arena, struct totals *totals);
