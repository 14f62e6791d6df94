#include "core/model/series.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/key.h"

void series_map_done(struct series_map *map) {
    assert(map);
    FOREACH (series, map->items, map->count)
        intern_release(series->key);
    free(map->items);
    *map = (struct series_map){0};
}

const struct value *series_map_get(const struct series_map *map, const char *key) {
    const struct series *series = MAP_FIND(map, key);
    return series ? &series->value : NULL;
}

struct series_map series_map_starting(const struct series_map *map, const char *prefix) {
    assert(map && prefix);
    size_t first = 0, length = strlen(prefix);
    for (size_t high = map->count; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (strcmp(map->items[middle].key, prefix) < 0)
            first = middle + 1;
        else
            high = middle;
    }
    size_t end = first;
    while (end < map->count && strncmp(map->items[end].key, prefix, length) == 0)
        end++;
    return (struct series_map){end > first ? map->items + first : NULL, end - first};
}

bool series_map_sum(const struct series_map *map, const char *name, struct value *ret) {
    assert(map && name && ret);
    bool found = false;
    *ret = value_integer(0);
    struct series_map alike = series_map_starting(map, name);
    FOREACH (series, alike.items, alike.count) {
        if (key_has_name(series->key, name)) {
            *ret = value_add(*ret, series->value);
            found = true;
        }
    }
    return found;
}

void series_map_set(struct series_map *map, const char *key, struct value value) {
    MAP_ENSURE(map, key)->value = value;
}

void series_map_add(struct series_map *map, const char *key, struct value value) {
    struct series *series = MAP_ENSURE(map, key);
    series->value = value_add(series->value, value);
}

void series_map_raise(struct series_map *map, const char *key, struct value value) {
    size_t before = map->count;
    struct series *series = MAP_ENSURE(map, key);
    if (map->count > before || value_compare(value, series->value) > 0)
        series->value = value;
}

void series_map_merge(struct series_map *map, const struct series_map *from,
                      void (*combine)(struct series_map *, const char *, struct value)) {
    assert(map && from);
    FOREACH (series, from->items, from->count)
        combine(map, series->key, series->value);
}
