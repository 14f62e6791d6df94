#include "core/analysis/comparison.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/model/key.h"

static void add_shape(const struct report_list *run, struct series_map *numbers) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    double first_ms = NAN, last_ms = NAN;
    FOREACH (report, run->items, run->count) {
        first_ms = fmin(first_ms, (double)(*report)->started_ms);
        last_ms = fmax(last_ms, (double)(*report)->started_ms + figure_elapsed_ms(*report));
    }
    double elapsed_ns = fmax(last_ms - first_ms, 0) * NS_PER_MS;
    series_map_set(numbers, "elapsed_ns", value_integer(value_to_integer(value_real(elapsed_ns))));
    series_map_set(numbers, "workers", value_integer((int64_t)workers.count));
    series_map_set(numbers, "attempts", value_integer((int64_t)run->count));
}

static void add_side(const struct report_list *run, bool is_after, struct comparison *comparison) {
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(run, &totals);
    struct series_map *numbers = &totals.gauges;
    series_map_merge(numbers, &totals.peaks, series_map_set);
    series_map_merge(numbers, &totals.counters, series_map_set);
    FOREACH (summary, totals.summaries.items, totals.summaries.count)
        figure_flatten(summary, numbers);
    add_shape(run, numbers);
    FOREACH (series, numbers->items, numbers->count) {
        struct change *change = MAP_ENSURE(comparison, series->key);
        *(is_after ? &change->in_after : &change->in_before) = true;
        *(is_after ? &change->after : &change->before) = series->value;
        change->approximate |= figure_note(&totals.approximate, series->key) != NULL;
        change->limit = NAN;
    }
}

void comparison_compute(const struct report_list *before, const struct report_list *after,
                        struct comparison *ret) {
    assert(before && after && ret);
    add_side(before, false, ret);
    add_side(after, true, ret);
}

void comparison_done(struct comparison *comparison) {
    assert(comparison);
    FOREACH (change, comparison->items, comparison->count)
        intern_release(change->key);
    free(comparison->items);
    *comparison = (struct comparison){0};
}

/* A word stands for the first of its keys that both runs have. Older agents' runs have no footprint. */
static const char *resolve_word(const struct comparison *comparison, const char *word) {
    static const struct {
        const char *word, *key;
    } meanings[] = {
        {"cpu", "cpu_ns"},
        {"elapsed", "elapsed_ns"},
        {"memory", "footprint_peak_bytes"},
        {"memory", "rss_peak_bytes"},
    };
    const char *key = NULL;
    FOREACH (meaning, meanings, ELEMENTSOF(meanings)) {
        if (!text_equal(meaning->word, word))
            continue;
        const struct change *change = MAP_FIND(comparison, meaning->key);
        if (change && change->in_before && change->in_after)
            return meaning->key;
        key = key ?: meaning->key;
    }
    return key ?: word;
}

int comparison_limit(struct comparison *comparison, const char *key, double fraction, struct error *error) {
    assert(comparison && key);
    key = resolve_word(comparison, key);
    CLEANUP_FREE char *sorted = NULL;
    key_normalize(key, &sorted, NULL); /* a key with a quantile is refused, and must match as it stands */
    struct spelling spelling = {.typed = key};
    bool named = false, compared = false;
    FOREACH (change, comparison->items, comparison->count) {
        if (!key_has_name(change->key, sorted ?: key)) {
            spelling_consider(&spelling, change->key);
            continue;
        }
        change->limit = fmin(change->limit, fraction);
        named = true;
        compared |= change->in_before && change->in_after;
    }
    if (compared)
        return 0;
    if (named)
        return error_set(error, -ENOENT, "only one of the runs measured %s, so it cannot be compared", key);
    if (spelling.nearest)
        return error_set(error, -ENOENT, "neither run has %s; did you mean %s?", key, spelling.nearest);
    return error_set(error, -ENOENT, "neither run has %s; without --fail-above, diff lists the keys", key);
}

double change_growth(const struct change *change) {
    assert(change);
    if (!change->in_before || !change->in_after)
        return NAN;
    double difference = value_to_double(value_subtract(change->after, change->before));
    return difference == 0 ? 0 : difference / fabs(value_to_double(change->before));
}

bool change_fails(const struct change *change) {
    assert(change);
    return change_growth(change) > change->limit;
}
