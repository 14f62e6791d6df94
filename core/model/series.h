/* Keys with their values. */
#pragma once

#include "core/base/map.h"
#include "core/model/value.h"

/* Sorted by key. Starts as {0}, and interns its keys. */
struct series_map {
    struct series {
        char *key;
        struct value value;
    } * items;
    size_t count, capacity;
};

void series_map_done(struct series_map *map);

/* NULL when the series is absent, which is not the same as 0. */
const struct value *series_map_get(const struct series_map *map, const char *key);

/* Adds up the series of one name over their labels. Returns false when there is none. */
bool series_map_sum(const struct series_map *map, const char *name, struct value *ret);

/* The series whose keys start so, as a map that borrows them. */
struct series_map series_map_starting(const struct series_map *map, const char *prefix);

void series_map_set(struct series_map *map, const char *key, struct value value);
void series_map_add(struct series_map *map, const char *key, struct value value);

/* Keeps the larger of the present value and this one. */
void series_map_raise(struct series_map *map, const char *key, struct value value);

/* Calls one of the three functions above with every series of `from`. */
void series_map_merge(struct series_map *map, const struct series_map *from,
                      void (*combine)(struct series_map *, const char *, struct value));
