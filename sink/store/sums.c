#include "sink/store/sums.h"

#include <assert.h>

void sums_done(struct sums *sums) {
    assert(sums);
    FOREACH (series, sums->series, sums->series_count)
        free(series->fractions.items);
    FOREACH (summary, sums->summaries, sums->summary_count) {
        sketch_done(&summary->sketch);
        free(summary->sum.items);
    }
    program_sums_done(&sums->programs);
    free(sums->series);
    free(sums->peaks);
    free(sums->summaries);
    *sums = (struct sums){0};
}

static void allocate(struct sums *sums, size_t series_count, size_t peak_count, size_t summary_count) {
    *sums = (struct sums){0, series_count, peak_count, summary_count};
    sums->series = xcalloc(series_count + 1, sizeof(*sums->series));
    sums->peaks = xcalloc(peak_count + 1, sizeof(*sums->peaks));
    sums->summaries = xcalloc(summary_count + 1, sizeof(*sums->summaries));
}

static bool add_integer(int64_t *sum, int64_t term, int sign) {
    return sign > 0 ? !__builtin_add_overflow(*sum, term, sum) : !__builtin_sub_overflow(*sum, term, sum);
}

static bool add_series(struct series_sum *sums, const struct series_map *map, int sign) {
    bool fits = true;
    for (size_t i = 0; i < map->count; i++) {
        struct value value = map->items[i].value;
        fits &= value.fractional ? exact_sum_add(&sums[i].fractions, sign * value.real)
                                 : add_integer(&sums[i].integers, value.integer, sign);
    }
    return fits;
}

/* Both lists of buckets are sorted, so one pass finds each bucket's place. */
static bool add_sketch(struct summary_sum *summary, const struct sketch *from, int sign) {
    struct sketch *sketch = &summary->sketch;
    bool fits =
        add_integer(&sketch->total, from->total, sign) && exact_sum_add(&summary->sum, sign * from->sum);
    size_t at = 0;
    bool emptied = false;
    FOREACH (item, from->items, from->count) {
        while (at < sketch->count && sketch->items[at].bucket < item->bucket)
            at++;
        if (at < sketch->count && sketch->items[at].bucket == item->bucket) {
            fits &=
                add_integer(&sketch->items[at].count, sign * item->count, 1) && sketch->items[at].count >= 0;
            emptied |= sketch->items[at].count == 0;
        } else {
            fits &= sign > 0;
            sketch_add_bucket(sketch, item->bucket, item->count);
        }
    }
    if (emptied) {
        size_t kept = 0;
        FOREACH (item, sketch->items, sketch->count)
            if (item->count != 0)
                sketch->items[kept++] = *item;
        sketch->count = kept;
    }
    return fits;
}

static bool has_shape(const struct sums *sums, size_t series_count, size_t peak_count, size_t summary_count) {
    return sums->attempts > 0 && sums->series_count == series_count && sums->peak_count == peak_count &&
           sums->summary_count == summary_count;
}

bool sums_add(struct sums *sums, const struct measures *measures, int sign) {
    assert(sums && measures);
    size_t series_count = measures->counters.count + measures->gauges.count;
    bool first = sums->attempts == 0 && sign > 0;
    if (first)
        allocate(sums, series_count, measures->peaks.count, measures->summaries.count);
    else if (!has_shape(sums, series_count, measures->peaks.count, measures->summaries.count))
        return false;
    sums->attempts += sign;
    if (sums->attempts == 0) {
        sums_done(sums);
        return true;
    }

    bool fits = add_series(sums->series, &measures->counters, sign) &&
                add_series(sums->series + measures->counters.count, &measures->gauges, sign);
    for (size_t i = 0; i < sums->peak_count; i++)
        if (first || value_compare(measures->peaks.items[i].value, sums->peaks[i]) > 0)
            sums->peaks[i] = measures->peaks.items[i].value;
    for (size_t i = 0; i < sums->summary_count; i++)
        fits &= add_sketch(&sums->summaries[i], &measures->summaries.items[i].sketch, sign);
    return fits && program_sums_add(&sums->programs, &measures->programs, sign);
}

static void put_exact_sum(const struct exact_sum *sum, struct buffer *out) {
    put_unsigned(sum->count, out);
    FOREACH (part, sum->items, sum->count)
        put_real(*part, out);
}

static void get_exact_sum(struct packed *packed, struct exact_sum *ret) {
    for (size_t left = get_count(packed); left > 0; left--)
        APPEND(ret, get_real(packed));
}

void sums_pack(const struct sums *sums, struct buffer *out) {
    assert(sums && out);
    put_signed(sums->attempts, out);
    put_unsigned(sums->series_count, out);
    put_unsigned(sums->peak_count, out);
    put_unsigned(sums->summary_count, out);
    FOREACH (series, sums->series, sums->series_count) {
        put_signed(series->integers, out);
        put_exact_sum(&series->fractions, out);
    }
    FOREACH (peak, sums->peaks, sums->peak_count)
        put_value(*peak, out);
    FOREACH (summary, sums->summaries, sums->summary_count) {
        pack_sketch(&summary->sketch, out);
        put_exact_sum(&summary->sum, out);
    }
    program_sums_pack(&sums->programs, out);
}

bool sums_unpack(struct packed packed, struct sums *ret) {
    assert(ret);
    int64_t attempts = get_signed(&packed);
    size_t series_count = get_count(&packed), peak_count = get_count(&packed);
    allocate(ret, series_count, peak_count, get_count(&packed));
    ret->attempts = attempts;
    FOREACH (series, ret->series, ret->series_count) {
        series->integers = get_signed(&packed);
        get_exact_sum(&packed, &series->fractions);
    }
    FOREACH (peak, ret->peaks, ret->peak_count)
        *peak = get_value(&packed);
    FOREACH (summary, ret->summaries, ret->summary_count) {
        summary->sketch = unpack_sketch(&packed, NULL);
        get_exact_sum(&packed, &summary->sum);
    }
    /* Sums from before version 4 end here. */
    if (packed.at < packed.end)
        program_sums_unpack(&packed, &ret->programs);
    return !packed.damaged && attempts > 0;
}

static struct value value_of(const struct series_sum *sum, bool fractions) {
    if (fractions && sum->fractions.count > 0)
        return value_real(exact_sum_value(&sum->fractions));
    return value_integer(fractions ? 0 : sum->integers);
}

/* The layout's items are shared, so a map gets its own before they are given values. */
#define COPY_ITEMS(arena, map) \
    ((map)->items = arena_copy((arena), (map)->items, (map)->count * sizeof(*(map)->items)))

/* Gives the sums the form of one attempt's measures: either the fractions of the counters and gauges, or all
 * the rest. Totals keep the two apart, so that large integers stay exact. */
static void to_measures(const struct sums *sums, const struct stored_layout *layout, bool fractions,
                        struct obstack *arena, struct measures *ret) {
    *ret = layout->measures;
    struct series *counter = COPY_ITEMS(arena, &ret->counters), *gauge = COPY_ITEMS(arena, &ret->gauges);
    struct series *peak = COPY_ITEMS(arena, &ret->peaks);
    struct summary *summary = COPY_ITEMS(arena, &ret->summaries);
    for (size_t i = 0; i < layout->counters.count; i++)
        if (layout->counters.wanted[i])
            counter++->value = value_of(&sums->series[i], fractions);
    for (size_t i = 0; i < layout->gauges.count; i++)
        if (layout->gauges.wanted[i])
            gauge++->value = value_of(&sums->series[layout->counters.count + i], fractions);
    for (size_t i = 0; i < layout->peaks.count; i++)
        if (layout->peaks.wanted[i])
            peak++->value = sums->peaks[i];
    for (size_t i = 0; i < layout->summaries.count; i++) {
        if (layout->summaries.wanted[i] && !fractions) {
            summary->sketch = sums->summaries[i].sketch;
            summary++->sketch.sum = exact_sum_value(&sums->summaries[i].sum);
        }
    }
}

bool sums_merge_into(const struct sums *sums, const struct stored_layout *layout, enum report_state state,
                     struct obstack *arena, struct totals *totals) {
    assert(sums && layout && arena && totals);
    if (!has_shape(sums, layout->counters.count + layout->gauges.count, layout->peaks.count,
                   layout->summaries.count))
        return false;
    struct measures measures;
    to_measures(sums, layout, false, arena, &measures);
    if (layout->programs)
        measures.programs = program_sums_rows(&sums->programs, arena);
    totals_add(totals, state, &measures);
    to_measures(sums, layout, true, arena, &measures);
    totals_add(totals, state, &measures);
    return true;
}
