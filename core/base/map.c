#include "core/base/map.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static const char *key_at(const void *items, size_t size, size_t index) {
    return *(char *const *)(const void *)((const char *)items + index * size);
}

/* Sets *ret_index to where the key is, or belongs. */
static bool locate(const void *items, size_t count, size_t size, const char *key, size_t *ret_index) {
    size_t low = 0, high = count;
    /* The last item is tried first, for keys that arrive in order. */
    for (size_t middle = count - 1; low < high; middle = low + (high - low) / 2) {
        int order = strcmp(key, key_at(items, size, middle));
        if (order == 0) {
            *ret_index = middle;
            return true;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *ret_index = low;
    return false;
}

void *map_find(const void *items, size_t count, size_t size, const char *key) {
    size_t index;
    return locate(items, count, size, key, &index) ? (char *)items + index * size : NULL;
}

void *map_ensure(void *items_address, size_t *count, size_t *capacity, size_t size, const char *key) {
    char *items;
    size_t index;
    memcpy(&items, items_address, sizeof(items));
    if (locate(items, *count, size, key, &index))
        return items + index * size;
    items = array_reserve(items, capacity, *count + 1, size);
    memcpy(items_address, &items, sizeof(items));
    char *item = items + index * size;
    memmove(item + size, item, ((*count)++ - index) * size);
    memset(item, 0, size);
    *(char **)(void *)item = intern(key);
    return item;
}

void map_erase(void *items, size_t *count, size_t size, void *item) {
    char *next = (char *)item + size;
    intern_release(*(char **)item);
    memmove(item, next, (size_t)((char *)items + *count * size - next));
    --*count;
}

void text_map_done(struct text_map *map) {
    assert(map);
    FOREACH (entry, map->items, map->count) {
        intern_release(entry->key);
        intern_release(entry->value);
    }
    free(map->items);
    *map = (struct text_map){0};
}

const char *text_map_get(const struct text_map *map, const char *key) {
    const struct text_entry *entry = MAP_FIND(map, key);
    return entry ? entry->value : NULL;
}

void text_map_set(struct text_map *map, const char *key, const char *value) {
    intern_replace(&MAP_ENSURE(map, key)->value, value);
}

void text_map_remove(struct text_map *map, const char *key) {
    struct text_entry *entry = MAP_FIND(map, key);
    if (entry) {
        intern_release(entry->value);
        MAP_ERASE(map, entry);
    }
}

void text_map_update(struct text_map *map, const struct text_map *from) {
    assert(from);
    FOREACH (entry, from->items, from->count)
        text_map_set(map, entry->key, entry->value);
}

void text_list_done(struct text_list *list) {
    assert(list);
    FOREACH (text, list->items, list->count)
        free(*text);
    free(list->items);
    *list = (struct text_list){0};
}

void text_list_add(struct text_list *list, const char *text) {
    APPEND(list, xstrdup(text));
}

bool text_list_contains(const struct text_list *list, const char *text) {
    assert(list);
    FOREACH (item, list->items, list->count)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}
