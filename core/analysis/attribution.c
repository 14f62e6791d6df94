#include "core/analysis/attribution.h"

#include <assert.h>
#include <math.h>

#include "core/analysis/step_doubt.h"
#include "core/base/text.h"
#include "core/base/units.h"

#define SHARE_MIN 0.25

/* Amounts within this ratio of each other count as equal. */
#define ALIKE 0.9

/* The two runs in the order of the figure, so that a fall is explained as the rise from `low` to `high`. */
struct sides {
    const struct run_profile *low, *high;
    double rise;
    bool fell;
};

static bool is_remainder(const char *name) {
    return program_is_remainder(&(struct program){.key = (char *)name});
}

/* What the rows of `from` that are remainders, or else those that are not, hold beyond the same rows of
 * `other`. Of named rows only those that `other` lacks count. */
static double sum_beyond(const struct series_map *from, const struct series_map *other, bool remainders) {
    double sum = 0;
    FOREACH (row, from->items, from->count) {
        double there = run_profile_amount(other, row->key);
        if (is_remainder(row->key) == remainders && (remainders || isnan(there)))
            sum += fmax(value_to_double(row->value) - fmax(there, 0), 0);
    }
    return sum;
}

/* One run may name a program that the other has in a row such as "(others)". What merely moved between rows
 * is no change. */
static double moved_between_rows(const struct series_map *low, const struct series_map *high,
                                 const char *name) {
    if (is_remainder(name))
        return sum_beyond(low, high, false) + sum_beyond(low, high, true);
    return series_map_get(low, name) ? 0 : sum_beyond(low, high, true);
}

/* A program that both runs name may still have had more of its usage in a remainder in one of them. */
static double undercounted(const struct series_map *low, const struct series_map *high, const char *name) {
    if (is_remainder(name) || !series_map_get(low, name))
        return 0;
    return fmax(sum_beyond(low, high, true) - sum_beyond(high, low, true) - sum_beyond(high, low, false), 0);
}

static double highest(const struct series_map *parts) {
    double amount = 0;
    FOREACH (part, parts->items, parts->count)
        amount = fmax(amount, value_to_double(part->value));
    return amount;
}

static double step_cpu_rise(const struct sides *sides, const char *name) {
    return fmax(run_profile_amount(&sides->high->parts[PROFILE_CPU][CONTRIBUTOR_STEP], name), 0) -
           fmax(run_profile_amount(&sides->low->parts[PROFILE_CPU][CONTRIBUTOR_STEP], name), 0);
}

/* The steps of a pipeline all last as long as the slowest, which is the one that worked more. */
static bool goes_before(const struct sides *sides, enum profile_figure figure, const struct contributor *a,
                        const struct contributor *b) {
    bool alike = fmin(a->share, b->share) >= fmax(a->share, b->share) * ALIKE;
    if (alike && figure == PROFILE_ELAPSED && a->kind == CONTRIBUTOR_STEP)
        return step_cpu_rise(sides, a->name) > step_cpu_rise(sides, b->name);
    return a->share > b->share;
}

static void add_kind(const struct sides *sides, enum contributor_kind kind, struct attribution *attribution) {
    enum profile_figure figure = attribution->figure;
    const struct series_map *low = &sides->low->parts[figure][kind],
                            *high = &sides->high->parts[figure][kind];
    struct contributor best[CONTRIBUTORS_OF_A_KIND_MAX + 1];
    size_t count = 0;
    /* Peaks do not add up: only what was largest in the larger run can have raised it. */
    double least = figure == PROFILE_MEMORY ? highest(high) * ALIKE : 0;
    struct step_doubt of_steps = step_doubt_of(sides->low, sides->high, figure);
    FOREACH (part, high->items, low->count > 0 ? high->count : 0) {
        if (kind == CONTRIBUTOR_STEP && (text_map_get(&sides->low->partial_steps, part->key) ||
                                         text_map_get(&sides->high->partial_steps, part->key)))
            continue;
        double from = run_profile_amount(low, part->key), to = value_to_double(part->value);
        double rise = to - fmax(from, 0);
        if (kind == CONTRIBUTOR_PROGRAM)
            rise -= moved_between_rows(low, high, part->key);
        double doubt = 0;
        if (kind == CONTRIBUTOR_STEP)
            doubt = step_doubt_amount(&of_steps, part->key);
        else if (kind == CONTRIBUTOR_PROGRAM && figure != PROFILE_MEMORY)
            doubt = undercounted(low, high, part->key);
        if (to < least || rise - doubt < sides->rise * SHARE_MIN)
            continue;
        struct contributor found = {kind, part->key, from, to, rise, rise / sides->rise};
        if (sides->fell)
            found = (struct contributor){kind, part->key, to, from, -rise, found.share};
        size_t at = count;
        for (; at > 0 && goes_before(sides, figure, &found, &best[at - 1]); at--)
            best[at] = best[at - 1];
        best[at] = found;
        count = MIN(count + 1, CONTRIBUTORS_OF_A_KIND_MAX);
    }
    for (size_t i = 0; i < count; i++)
        attribution->items[attribution->count++] = best[i];
}

struct attribution attribution_compute(const struct run_profile *before, const struct run_profile *after,
                                       enum profile_figure figure) {
    assert(before && after);
    struct attribution attribution = {figure, run_profile_amount(&before->wholes, profile_figure_key(figure)),
                                      run_profile_amount(&after->wholes, profile_figure_key(figure))};
    double change = attribution.after - attribution.before;
    struct sides sides = change < 0 ? (struct sides){after, before, -change, .fell = true}
                                    : (struct sides){before, after, change};
    for (enum contributor_kind kind = 0; sides.rise > 0 && kind < CONTRIBUTOR_KINDS; kind++)
        add_kind(&sides, kind, &attribution);
    return attribution;
}

bool attribution_repeats_step(const struct attribution *attribution, const struct contributor *contributor) {
    assert(attribution && contributor);
    FOREACH (item, attribution->items, contributor->kind == CONTRIBUTOR_PROGRAM ? attribution->count : 0)
        if (item->kind == CONTRIBUTOR_STEP && text_equal(item->name, contributor->name))
            return true;
    return false;
}

char *attribution_describe(const struct attribution *attribution) {
    assert(attribution);
    bool is_time = attribution->figure == PROFILE_ELAPSED || attribution->figure == PROFILE_CPU;
    struct buffer text = {0};
    FOREACH (item, attribution->items, attribution->count) {
        if ((item > attribution->items && item[-1].kind == item->kind) ||
            attribution_repeats_step(attribution, item))
            continue;
        buffer_printf(&text, "%s%s %s %s%s", text.length > 0 ? ", " : "",
                      item->kind == CONTRIBUTOR_WAIT ? "time in" : contributor_kind_name(item->kind),
                      item->name, item->change > 0 ? "+" : "",
                      (is_time ? units_duration : units_bytes)(item->change).text);
    }
    return text.data;
}
