#include "core/analysis/schemes.h"

#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/programs.h"

const char *const scheme_field_names[SCHEME_FIELDS] = {
    [SCHEME_READ_BYTES] = "fs_read_bytes",
    [SCHEME_WRITE_BYTES] = "fs_write_bytes",
    [SCHEME_READ_OPS] = "fs_read_ops",
    [SCHEME_WRITE_OPS] = "fs_write_ops",
    [SCHEME_LARGE_READ_OPS] = "fs_large_read_ops",
    [SCHEME_READ_NS] = "fs_read_ns",
    [SCHEME_WRITE_NS] = "fs_write_ns",
    [SCHEME_METADATA_OPS] = "fs_metadata_ops",
    [SCHEME_METADATA_NS] = "fs_metadata_ns",
    [SCHEME_MAPPED_BYTES] = "fs_mapped_bytes",
};

void scheme_list_done(struct scheme_list *list) {
    assert(list);
    FOREACH (row, list->items, list->count) {
        intern_release(row->key);
        free(row->scheme);
        free(row->source);
    }
    free(list->items);
    *list = (struct scheme_list){0};
}

static double known(const struct scheme *scheme, enum scheme_field field) {
    return (double)MAX(scheme->of[field], 0);
}

double scheme_bytes(const struct scheme *scheme) {
    assert(scheme);
    return known(scheme, SCHEME_READ_BYTES) + known(scheme, SCHEME_WRITE_BYTES);
}

double scheme_ns(const struct scheme *scheme) {
    assert(scheme);
    return known(scheme, SCHEME_READ_NS) + known(scheme, SCHEME_WRITE_NS) + known(scheme, SCHEME_METADATA_NS);
}

static int descending(double a, double b) {
    return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right) {
    const struct scheme *a = left, *b = right;
    int order = strcmp(a->source, b->source) ?: descending(scheme_ns(a), scheme_ns(b));
    return order ?: descending(scheme_bytes(a), scheme_bytes(b)) ?: strcmp(a->key, b->key);
}

static struct scheme *row_of(struct scheme_list *list, const char *key) {
    struct scheme *row = MAP_ENSURE(list, strchrnul(key, '{'));
    if (!row->scheme) {
        row->scheme = key_label(key, "scheme") ?: xstrdup("");
        row->source = key_label(key, "source") ?: xstrdup("");
        FOREACH (figure, row->of, SCHEME_FIELDS)
            *figure = FIGURE_ABSENT;
    }
    return row;
}

void scheme_list_compute(const struct series_map *counters, const struct series_map *earlier,
                         struct scheme_list *ret) {
    assert(counters && ret);
    struct series_map fs = series_map_starting(counters, "fs_");
    FOREACH (series, fs.items, fs.count) {
        for (enum scheme_field field = 0; field < SCHEME_FIELDS; field++) {
            if (!key_has_name(series->key, scheme_field_names[field]))
                continue;
            const struct value *before = earlier ? series_map_get(earlier, series->key) : NULL;
            int64_t amount =
                value_to_integer(before ? value_subtract(series->value, *before) : series->value);
            row_of(ret, series->key)->of[field] = MAX(amount, 0);
        }
    }
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(*ret->items), compare_rows);
}
