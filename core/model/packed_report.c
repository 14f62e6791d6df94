#include "core/model/packed_report.h"

#include <assert.h>
#include <string.h>

#define NAMES(report) \
    { \
        &(report)->job, &(report)->run_id, &(report)->worker, &(report)->attempt, &(report)->host, \
            &(report)->within \
    }

struct packed_report *report_pack(const struct report *report) {
    assert(report);
    struct layout *layout = layout_get(&report->measures);
    char *const *names[] = NAMES(report);
    size_t bytes = sizeof(struct packed_report) + layout->value_count * sizeof(int64_t);
    FOREACH (name, names, ELEMENTSOF(names))
        bytes += **name ? strlen(**name) + 1 : 0;
    struct packed_report *packed = xcalloc(1, bytes);
    packed->references = 1;
    packed->layout = layout;
    report_copy_details(&packed->head, report);
    summary_map_merge(&packed->head.measures.summaries, &report->measures.summaries);
    program_map_merge(&packed->head.measures.programs, &report->measures.programs);

    int64_t *value = packed->values;
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++) {
        const struct series_map *map = measures_map(&report->measures, kind);
        FOREACH (series, map->items, map->count)
            *value++ = series->value.integer;
    }
    char *text = (char *)value, **copies[] = NAMES(&packed->head);
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        if (*names[i]) {
            *copies[i] = text;
            text = stpcpy(text, *names[i]) + 1;
        }
    }
    return packed;
}

void packed_report_unpack_series(const struct packed_report *packed, struct measures *ret) {
    assert(packed && ret);
    layout_copy_shape(packed->layout, ret);
    size_t index = 0;
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++) {
        const struct series_map *map = measures_map(ret, kind);
        FOREACH (series, map->items, map->count)
            series->value = packed_report_value(packed, index++, series);
    }
}

struct report *report_unpack(const struct packed_report *packed) {
    assert(packed);
    struct report *report = report_copy(&packed->head);
    packed_report_unpack_series(packed, &report->measures);
    return report;
}

struct packed_report *packed_report_ref(struct packed_report *packed) {
    assert(packed);
    packed->references++;
    return packed;
}

void packed_report_unref(struct packed_report *packed) {
    if (!packed || --packed->references > 0)
        return;
    report_details_done(&packed->head);
    measures_done(&packed->head.measures);
    layout_release(packed->layout);
    free(packed);
}

void packed_list_done(struct packed_list *list) {
    FOREACH (packed, list->items, list->count)
        packed_report_unref(*packed);
    free(list->items);
    *list = (struct packed_list){0};
}
