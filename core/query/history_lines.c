#include "core/query/history_lines.h"

void history_lines_done(struct history_lines *lines) {
    FOREACH (place, lines->items, lines->count)
        intern_release(place->key);
    free(lines->items);
}

static void add_point(struct history_lines *lines, const char *key, struct history_point point) {
    struct line_place *place = MAP_ENSURE(lines, key);
    if (place->row == 0) {
        place->line = lines->history->count;
        history_add_line(lines->history, lines->worker, lines->attempt, key);
    }
    /* A key that stands in two maps gets one line, from the first. */
    if (place->row != lines->rows)
        APPEND(&lines->history->items[place->line], point);
    place->row = lines->rows;
}

size_t history_lines_add(struct history_lines *lines, struct history_point point,
                         const struct measures *measures) {
    const struct series_map maps[] = {measures->counters, measures->gauges, measures->peaks};
    size_t points = 0;
    lines->rows++;
    FOREACH (map, maps, ELEMENTSOF(maps)) {
        FOREACH (series, map->items, map->count) {
            point.value = series->value;
            add_point(lines, series->key, point);
        }
        points += map->count;
    }
    return points;
}
