/* Small maps as arrays sorted by key: compact, and always in the order that formats print. */
#pragma once

#include "core/base/alloc.h"
#include "core/base/intern.h"

/* These work on any struct with `items`, `count` and `capacity` whose items begin with `char *key`.
 * MAP_FIND yields the item or NULL. MAP_ENSURE yields the item, adding a zeroed one with the key interned
 * if there is none; that moves the others, and is cheapest when keys arrive in order. MAP_ERASE releases the
 * key of an item and closes the gap. */
#define MAP_FIND(map, key) \
    ((__typeof__((map)->items))map_find((map)->items, (map)->count, sizeof(*(map)->items), (key)))
#define MAP_ENSURE(map, key) \
    ((__typeof__((map)->items))map_ensure(&(map)->items, &(map)->count, &(map)->capacity, \
                                          sizeof(*(map)->items), (key)))
#define MAP_ERASE(map, item) map_erase((map)->items, &(map)->count, sizeof(*(map)->items), (item))

void *map_find(const void *items, size_t count, size_t size, const char *key);
NEVER_NULL void *map_ensure(void *items_address, size_t *count, size_t *capacity, size_t size,
                            const char *key);
void map_erase(void *items, size_t *count, size_t size, void *item);

/* Text to text. Starts as {0}, and interns both. */
struct text_map {
    struct text_entry {
        char *key;
        char *value;
    } * items;
    size_t count, capacity;
};

void text_map_done(struct text_map *map);
const char *text_map_get(const struct text_map *map, const char *key);
void text_map_set(struct text_map *map, const char *key, const char *value);
void text_map_remove(struct text_map *map, const char *key);

/* Sets every entry of `from` in `map`. */
void text_map_update(struct text_map *map, const struct text_map *from);

/* Texts in the order that they were added. Starts as {0}, and owns copies. */
struct text_list {
    char **items;
    size_t count, capacity;
};

void text_list_done(struct text_list *list);
void text_list_add(struct text_list *list, const char *text);
bool text_list_contains(const struct text_list *list, const char *text);
