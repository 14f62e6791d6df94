/* What some series read between two reports. A report's maps say where a worker stands; its samples say how
 * it got there, and only history keeps them. */
#pragma once

#include "core/base/map.h"
#include "core/model/value.h"

#define SAMPLES_MAX 1000 /* of one series, in one report */

struct sample {
    int64_t elapsed_ms; /* from the attempt's start */
    struct value value;
};

/* Oldest first. A line may be empty, and is then as good as absent. */
struct sample_line {
    char *key;
    struct sample *items;
    size_t count, capacity;
};

/* Sorted by key. Starts as {0}, and interns its keys. */
struct sample_map {
    struct sample_line *items;
    size_t count, capacity;
};

void sample_map_done(struct sample_map *map);
bool sample_map_is_empty(const struct sample_map *map);

/* Adds a sample after those that are not later, unless it repeats the one before it. */
void sample_line_add(struct sample_line *line, struct sample sample);

void sample_map_merge(struct sample_map *map, const struct sample_map *from);
