#include "core/resource/spec.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-." DIGITS
#define BLANKS " \t\r\n"
#define ENTRIES_MAX 4096

static bool read_word(const char **cursor, char *ret) {
    size_t length = strspn(*cursor, NAME_CHARACTERS);
    if (length == 0 || length > RESOURCE_NAME_MAX)
        return false;
    memcpy(ret, *cursor, length);
    *cursor += length;
    return true;
}

/* Reads DEVICE[/INSTANCE]:KIND, or `cpu` or `memory` for the host's. */
static int resource_parse(const char *name, struct resource *ret, struct error *error) {
    const char *at = !strcmp(name, "cpu") ? RESOURCE_CPU : !strcmp(name, "memory") ? RESOURCE_MEMORY : name;
    *ret = (struct resource){.instance = RESOURCE_UNBOUND};
    bool named = read_word(&at, ret->device), host = text_equal(ret->device, RESOURCE_HOST);
    if (named && *at == '/' && strspn(at + 1, DIGITS) > 0) {
        char *end;
        long instance = strtol(at + 1, &end, 10), last = host ? 0 : RESOURCE_INSTANCES_MAX - 1;
        if (instance > last)
            return error_set(error, -EINVAL, "unknown instance \"%.*s\"; the highest possible is %s/%ld",
                             (int)MIN(end - name, 100), name, ret->device, last);
        ret->instance = host ? RESOURCE_UNBOUND : (int)instance;
        at = end;
    }
    if (!named || *at++ != ':' || !read_word(&at, ret->kind) || *at)
        return error_set(
            error, -EINVAL,
            "\"%.100s\" is not a resource; write cpu, memory or DEVICE[/NUMBER]:KIND, like gpu/0:memory",
            name);
    return 0;
}

struct units_text resource_quantity(const char *name, int64_t quantity) {
    assert(name);
    static const char *const byte_words[] = {"mem", "ram", "bytes", "disk", "storage"};
    const char *kind = strchrnul(name, ':');
    if (text_equal(kind, ":cpu")) {
        struct units_text cores;
        snprintf(cores.text, sizeof(cores.text), "%.10g core%s", (double)quantity / 1000,
                 quantity == 1000 ? "" : "s");
        return cores;
    }
    FOREACH (word, byte_words, ELEMENTSOF(byte_words))
        if (strstr(kind, *word))
            return units_bytes((double)quantity);
    return units_count(quantity);
}

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static int parse_entry(char *text, struct allocation *allocation, struct error *error) {
    const char *name = trim(strsep(&text, "="));
    if (!text)
        return error_set(error, -EINVAL, "\"%.100s\" lacks a quantity; write entries like cpu=2,memory=4GiB",
                         name);
    struct resource resource;
    int r = resource_parse(name, &resource, error);
    if (r < 0)
        return r;
    if (allocation_find(allocation, &resource))
        return error_set(error, -EEXIST, "%s appears twice; keep one entry", resource_name(&resource).text);
    if (allocation->count == ENTRIES_MAX)
        return error_set(error, -E2BIG, "more entries than the limit of %d", ENTRIES_MAX);
    int64_t quantity;
    r = (text_equal(resource.kind, "cpu") ? units_parse_cores : units_parse_size)(trim(text), &quantity,
                                                                                  error);
    if (r < 0)
        return error_wrap(error, r, "%s: ", name);
    allocation_set(allocation, &resource, quantity);
    return 0;
}

int allocation_parse(const char *spec, struct allocation *ret, struct error *error) {
    assert(spec && ret);
    CLEANUP_FREE char *copy = xstrdup(spec);
    for (char *rest = copy, *entry; (entry = strsep(&rest, ","));) {
        int r = *trim(entry) ? parse_entry(entry, ret, error) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

void allocation_from_map(const struct series_map *map, struct allocation *ret) {
    assert(map && ret);
    FOREACH (series, map->items, map->count) {
        struct resource resource;
        if (resource_parse(series->key, &resource, NULL) == 0 && value_to_integer(series->value) >= 0)
            allocation_set(ret, &resource, value_to_integer(series->value));
    }
}

void allocation_to_map(const struct allocation *allocation, struct series_map *map) {
    assert(allocation && map);
    FOREACH (entry, allocation->items, allocation->count)
        series_map_set(map, resource_name(&entry->resource).text, value_integer(entry->quantity));
}
