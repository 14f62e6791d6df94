#include "core/model/layout.h"

#include <assert.h>
#include <pthread.h>
#include <uthash.h>

#include "core/base/buffer.h"

struct entry {
    struct layout layout;
    struct buffer addresses; /* of all the texts in the shape; the key of the table */
    size_t holders;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

/* The texts are interned, so their addresses stand for them. Each map's count comes first. */
static void list_addresses(const struct measures *measures, struct buffer *out) {
    const struct series_map *numbers[] = {&measures->counters, &measures->gauges, &measures->peaks};
    const struct text_map *texts[] = {&measures->unavailable, &measures->approximate, &measures->help};
    buffer_reserve(out, 64 * sizeof(char *));
    FOREACH (map, numbers, ELEMENTSOF(numbers)) {
        buffer_append(out, &(*map)->count, sizeof(size_t));
        FOREACH (series, (*map)->items, (*map)->count) {
            buffer_append(out, &series->key, sizeof(char *));
            buffer_putc(out, (char)series->value.fractional);
        }
    }
    FOREACH (map, texts, ELEMENTSOF(texts)) {
        buffer_append(out, &(*map)->count, sizeof(size_t));
        buffer_append(out, (*map)->items, (*map)->count * sizeof(struct text_entry));
    }
}

struct layout *layout_get(const struct measures *measures) {
    assert(measures);
    CLEANUP(buffer_done) struct buffer addresses = {0};
    list_addresses(measures, &addresses);

    struct entry *entry;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, entries, addresses.data, addresses.length, entry);
    if (!entry) {
        struct measures shape = *measures;
        shape.summaries = (struct summary_map){0};
        shape.programs = (struct program_map){0};
        entry = NEW(struct entry);
        measures_copy(&entry->layout.shape, &shape);
        entry->layout.value_count = shape.counters.count + shape.gauges.count + shape.peaks.count;
        list_addresses(&entry->layout.shape, &entry->addresses);
        HASH_ADD_KEYPTR(hh, entries, entry->addresses.data, entry->addresses.length, entry);
    }
    entry->holders++;
    pthread_mutex_unlock(&lock);
    return &entry->layout;
}

static void copy_series(struct series_map *ret, const struct series_map *from) {
    if (from->count > 0)
        RESERVE(ret->items, ret->capacity, from->count);
    FOREACH (series, from->items, from->count)
        ret->items[ret->count++] = (struct series){intern_hold(series->key), series->value};
}

static void copy_texts(struct text_map *ret, const struct text_map *from) {
    if (from->count > 0)
        RESERVE(ret->items, ret->capacity, from->count);
    FOREACH (entry, from->items, from->count)
        ret->items[ret->count++] = (struct text_entry){intern_hold(entry->key), intern_hold(entry->value)};
}

void layout_copy_shape(const struct layout *layout, struct measures *ret) {
    assert(layout && ret);
    copy_series(&ret->counters, &layout->shape.counters);
    copy_series(&ret->gauges, &layout->shape.gauges);
    copy_series(&ret->peaks, &layout->shape.peaks);
    copy_texts(&ret->unavailable, &layout->shape.unavailable);
    copy_texts(&ret->approximate, &layout->shape.approximate);
    copy_texts(&ret->help, &layout->shape.help);
}

void layout_release(struct layout *layout) {
    assert(layout);
    struct entry *entry = CONTAINER_OF(layout, struct entry, layout);
    pthread_mutex_lock(&lock);
    if (--entry->holders == 0) {
        HASH_DEL(entries, entry);
        measures_done(&layout->shape);
        free(layout->json);
        buffer_done(&entry->addresses);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}
