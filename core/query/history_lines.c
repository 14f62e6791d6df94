#include "core/query/history_lines.h"

#include <assert.h>

void history_lines_done(struct history_lines *lines) {
    assert(lines);
    FOREACH (index, lines->items, lines->count)
        intern_release(index->key);
    free(lines->items);
}

static struct line_index *ensure_line(struct history_lines *lines, const char *key) {
    size_t known = lines->count;
    struct line_index *index = MAP_ENSURE(lines, key);
    if (lines->count > known) {
        index->line = lines->history->count;
        history_add_line(lines->history, lines->worker, lines->attempt, key);
    }
    return index;
}

static void add_point(struct history_lines *lines, const char *key, struct history_point point) {
    struct line_index *index = ensure_line(lines, key);
    /* A key that stands in two maps gets one line, from the first. */
    if (index->last_report != lines->reports)
        APPEND(&lines->history->items[index->line], point);
    index->last_report = lines->reports;
}

/* A sample is dated back from its report. */
static void add_samples(struct history_lines *lines, const struct sample_line *samples,
                        struct history_point report) {
    CLEANUP_FREE struct history_point *points = xcalloc(samples->count, sizeof(*points));
    size_t count = 0;
    FOREACH (sample, samples->items, samples->count) {
        int64_t time_ms = MAX(saturating_add(report.time_ms, sample->elapsed_ms - report.elapsed_ms), 0);
        if (time_ms >= lines->since_ms)
            points[count++] = (struct history_point){time_ms, sample->elapsed_ms, sample->value, true};
    }
    if (count > 0) {
        size_t line = ensure_line(lines, samples->key)->line;
        history_merge_samples(&lines->history->items[line], points, count);
    }
}

void history_lines_add(struct history_lines *lines, int64_t time_ms, struct moment report) {
    assert(lines && report.measures && report.samples);
    const struct measures *measures = report.measures;
    const struct series_map maps[] = {measures->counters, measures->gauges, measures->peaks};
    struct history_point point = {time_ms, report.elapsed_ms};
    lines->reports++;
    FOREACH (map, maps, ELEMENTSOF(maps)) {
        FOREACH (series, map->items, map->count) {
            point.value = series->value;
            add_point(lines, series->key, point);
        }
    }
    FOREACH (samples, report.samples->items, lines->history->wants_samples ? report.samples->count : 0)
        add_samples(lines, samples, point);
}
