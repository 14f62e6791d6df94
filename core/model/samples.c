#include "core/model/samples.h"

#include <assert.h>
#include <stdlib.h>

void sample_map_done(struct sample_map *map) {
    assert(map);
    FOREACH (line, map->items, map->count) {
        intern_release(line->key);
        free(line->items);
    }
    free(map->items);
    *map = (struct sample_map){0};
}

bool sample_map_is_empty(const struct sample_map *map) {
    assert(map);
    FOREACH (line, map->items, map->count)
        if (line->count > 0)
            return false;
    return true;
}

void sample_line_add(struct sample_line *line, struct sample sample) {
    assert(line);
    size_t at = line->count;
    while (at > 0 && line->items[at - 1].elapsed_ms > sample.elapsed_ms)
        at--;
    if (at > 0 && line->items[at - 1].elapsed_ms == sample.elapsed_ms &&
        value_compare(line->items[at - 1].value, sample.value) == 0)
        return;
    RESERVE(line->items, line->capacity, line->count + 1);
    memmove(line->items + at + 1, line->items + at, (line->count++ - at) * sizeof(sample));
    line->items[at] = sample;
}

void sample_map_merge(struct sample_map *map, const struct sample_map *from) {
    assert(map && from);
    FOREACH (other, from->items, from->count) {
        if (other->count == 0)
            continue;
        struct sample_line *line = MAP_ENSURE(map, other->key);
        RESERVE(line->items, line->capacity, line->count + other->count);
        FOREACH (sample, other->items, other->count)
            sample_line_add(line, *sample);
    }
}
