#include "core/query/history_lines.h"

#include <assert.h>

void history_lines_done(struct history_lines *lines) {
    assert(lines);
    FOREACH (index, lines->items, lines->count)
        intern_release(index->key);
    free(lines->items);
}

static void add_point(struct history_lines *lines, const char *key, struct history_point point) {
    struct line_index *index = MAP_ENSURE(lines, key);
    if (index->last_report == 0) {
        index->line = lines->history->count;
        history_add_line(lines->history, lines->worker, lines->attempt, key);
    }
    /* A key that stands in two maps gets one line, from the first. */
    if (index->last_report != lines->reports)
        APPEND(&lines->history->items[index->line], point);
    index->last_report = lines->reports;
}

size_t history_lines_add(struct history_lines *lines, struct history_point point,
                         const struct measures *measures) {
    assert(lines && measures);
    const struct series_map maps[] = {measures->counters, measures->gauges, measures->peaks};
    size_t points = 0;
    lines->reports++;
    FOREACH (map, maps, ELEMENTSOF(maps)) {
        FOREACH (series, map->items, map->count) {
            point.value = series->value;
            add_point(lines, series->key, point);
        }
        points += map->count;
    }
    return points;
}
