#include "core/query/history.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/alloc.h"

void history_done(struct history *history) {
    assert(history);
    FOREACH (line, history->items, history->count) {
        free(line->worker);
        free(line->attempt);
        free(line->key);
        free(line->items);
    }
    free(history->items);
    *history = (struct history){.wants_samples = history->wants_samples};
}

struct history_line *history_add_line(struct history *history, const char *worker, const char *attempt,
                                      const char *key) {
    assert(history && worker && attempt && key);
    APPEND(history, (struct history_line){xstrdup(worker), xstrdup(attempt), xstrdup(key)});
    return &history->items[history->count - 1];
}

static bool is_same(const struct history_point *a, const struct history_point *b) {
    return a->elapsed_ms == b->elapsed_ms && value_compare(a->value, b->value) == 0;
}

static bool comes_after(const struct history_point *point, const struct history_point *sample) {
    return point->elapsed_ms > sample->elapsed_ms ||
           (point->elapsed_ms == sample->elapsed_ms && !point->sampled);
}

/* Samples mostly belong at the end, so the merge runs backwards, and stops at the oldest of them. */
void history_merge_samples(struct history_line *line, const struct history_point *samples, size_t count) {
    assert(line && (samples || count == 0));
    if (count == 0)
        return;
    size_t end = line->count + count, merged = end, left = line->count;
    struct history_point *points = RESERVE(line->items, line->capacity, end);
    while (count > 0) {
        const struct history_point *sample = &samples[--count];
        while (left > 0 && comes_after(&points[left - 1], sample))
            points[--merged] = points[--left];
        if (!(merged < end && is_same(&points[merged], sample)) &&
            !(left > 0 && is_same(&points[left - 1], sample)))
            points[--merged] = *sample;
    }
    memmove(points + left, points + merged, (end - merged) * sizeof(*points));
    line->count = left + end - merged;
}
