#include "core/analysis/comparison.h"

#include <assert.h>

#include "core/analysis/deaths.h"
#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/key.h"

void comparison_numbers(const struct measures *totals, double elapsed_ms, int64_t workers, int64_t attempts,
                        struct series_map *ret) {
    assert(totals && ret);
    series_map_merge(ret, &totals->gauges, series_map_set);
    series_map_merge(ret, &totals->peaks, series_map_set);
    series_map_merge(ret, &totals->counters, series_map_set);
    FOREACH (summary, totals->summaries.items, totals->summaries.count)
        figure_flatten(summary, ret);
    series_map_set(ret, "elapsed_ns", value_integer(value_to_integer(value_real(elapsed_ms * NS_PER_MS))));
    series_map_set(ret, "workers", value_integer(workers));
    series_map_set(ret, "attempts", value_integer(attempts));
}

void comparison_add_side(struct comparison *comparison, const struct series_map *numbers,
                         const struct text_map *approximate, bool is_after) {
    assert(comparison && numbers && approximate);
    FOREACH (series, numbers->items, numbers->count) {
        struct change *change = MAP_ENSURE(comparison, series->key);
        *(is_after ? &change->in_after : &change->in_before) = true;
        *(is_after ? &change->after : &change->before) = series->value;
        change->approximate |= figure_note(approximate, series->key) != NULL;
        change->limit = NAN;
    }
}

static void add_side(const struct report_list *run, bool is_after, struct comparison *comparison) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    double first_ms = NAN, last_ms = NAN;
    FOREACH (report, run->items, run->count) {
        first_ms = fmin(first_ms, (double)(*report)->started_ms);
        last_ms = fmax(last_ms, (double)(*report)->started_ms + figure_elapsed_ms(*report));
    }
    CLEANUP(measures_done) struct measures totals = {0};
    CLEANUP(series_map_done) struct series_map numbers = {0};
    totals_compute(run, &totals);
    comparison_numbers(&totals, fmax(last_ms - first_ms, 0), (int64_t)workers.count, (int64_t)run->count,
                       &numbers);
    comparison_add_side(comparison, &numbers, &totals.approximate, is_after);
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

/* Some programs end every good run with a code other than 0. Codes from 128 up stand for signals. */
static bool is_usual_exit(const struct report *report, const struct report_list *before) {
    if (!before || report->exit.kind != EXIT_CODE || report->exit.number >= 128)
        return false;
    FOREACH (earlier, before->items, before->count)
        if ((*earlier)->exit.kind != EXIT_CODE || (*earlier)->exit.number != report->exit.number)
            return false;
    return true;
}

char *comparison_describe_crash(const struct report_list *run, const struct report_list *before) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    struct buffer text = {0};
    size_t count = 0;
    FOREACH (attempts, workers.items, workers.count) {
        const struct report *report = group_latest(attempts);
        bool died = report->state == REPORT_LOST || (report_failed(report) && !is_usual_exit(report, before));
        if (!died || count++ > 0)
            continue;
        buffer_printf(&text, "after %s, worker %s ",
                      units_duration(figure_elapsed_ms(report) * NS_PER_MS).text, report->worker);
        death_describe(report, &text);
    }
    if (count > 1)
        buffer_printf(&text, "; %zu of the %zu workers died", count, workers.count);
    return count > 0 ? text_make_printable(buffer_take(&text)) : NULL;
}
