#include "core/query/history_attempts.h"

#include <assert.h>

#include "core/model/thinning.h"
#include "core/query/history_figures.h"

void attempt_histories_init(struct attempt_histories *attempts, const struct report_list *reports) {
    assert(attempts && reports);
    *attempts = (struct attempt_histories){xcalloc(reports->count, sizeof(*attempts->items))};
    FOREACH (report, reports->items, reports->count)
        attempts->items[attempts->count++].report = *report;
}

void attempt_histories_done(struct attempt_histories *attempts) {
    assert(attempts);
    FOREACH (attempt, attempts->items, attempts->count)
        history_done(&attempt->lines);
    free(attempts->items);
    *attempts = (struct attempt_histories){0};
}

struct named {
    const char *worker, *attempt;
    struct history *lines;
};

static int compare_names(const void *left, const void *right) {
    const struct named *a = left, *b = right;
    return strcmp(a->worker, b->worker) ?: strcmp(a->attempt, b->attempt);
}

void attempt_histories_take(struct attempt_histories *attempts, struct history *history) {
    assert(attempts && history);
    CLEANUP_FREE struct named *index = xcalloc(attempts->count, sizeof(*index));
    size_t count = 0;
    FOREACH (attempt, attempts->items, attempts->count)
        index[count++] = (struct named){attempt->report->worker, attempt->report->attempt, &attempt->lines};
    qsort(index, count, sizeof(*index), compare_names);
    FOREACH (line, history->items, history->count) {
        const struct named *found = bsearch(&(struct named){line->worker, line->attempt}, index, count,
                                            sizeof(*index), compare_names);
        if (found && line->count > 0)
            APPEND(found->lines, TAKE_VALUE(*line, (struct history_line){0}));
    }
    history_done(history);
}

int64_t attempt_history_end_ms(const struct attempt_history *attempt) {
    assert(attempt);
    int64_t end_ms = thinning_position_ms(attempt->report);
    FOREACH (line, attempt->lines.items, attempt->lines.count)
        end_ms = MAX(end_ms, line->items[line->count - 1].elapsed_ms);
    return end_ms;
}

enum series_kind attempt_history_kind(const struct attempt_history *attempt, const char *key) {
    assert(attempt && key);
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++)
        if (series_map_get(measures_map(&attempt->report->measures, kind), key))
            return kind;
    /* Only a gauge leaves an agent's reports. */
    const struct series_desc *desc = catalog_find(key);
    return desc && desc->kind != SERIES_SUMMARY ? desc->kind : SERIES_GAUGE;
}

/* The first line is as old as any, since lines are made as their keys appear. */
static bool find_zero(const struct history *lines, const struct history_line *line,
                      struct history_point *ret) {
    bool found = false;
    FOREACH (point, lines->items->items, lines->items->count) {
        if (!point->sampled && point->elapsed_ms < line->items->elapsed_ms) {
            *ret = (struct history_point){point->time_ms, point->elapsed_ms, .sampled = true};
            found = true;
        }
    }
    return found;
}

void attempt_history_add_implied(struct attempt_history *attempt) {
    assert(attempt);
    struct history_point point;
    FOREACH (line, attempt->lines.items, attempt->lines.count)
        if (attempt_history_kind(attempt, line->key) == SERIES_COUNTER
                ? find_zero(&attempt->lines, line, &point)
                : history_find_missed_peak(&attempt->lines, line, &point))
            history_merge_samples(line, &point, 1);
}
