#include "core/query/key_filter.h"

#include <assert.h>

#include "core/model/key.h"

bool key_filter_passes(const struct text_list *filter, const char *key) {
    assert(filter && key);
    FOREACH (wanted, filter->items, filter->count)
        if (key_has_name(key, *wanted))
            return true;
    return filter->count == 0;
}

bool key_filter_passes_note(const struct text_list *filter, const char *subject) {
    assert(filter && subject);
    FOREACH (wanted, filter->items, filter->count)
        if (key_has_name(*wanted, subject))
            return true;
    return key_filter_passes(filter, subject);
}

void key_filter_apply(const struct text_list *filter, struct measures *measures) {
    assert(filter && measures);
    struct series_map *maps[] = {&measures->counters, &measures->gauges, &measures->peaks};
    FOREACH (map, maps, ELEMENTSOF(maps))
        for (size_t i = (*map)->count; i-- > 0;)
            if (!key_filter_passes(filter, (*map)->items[i].key))
                MAP_ERASE(*map, &(*map)->items[i]);
    if (!key_filter_passes(filter, "programs"))
        program_map_done(&measures->programs);
    for (size_t i = measures->summaries.count; i-- > 0;) {
        struct summary *summary = &measures->summaries.items[i];
        if (!key_filter_passes(filter, summary->key)) {
            sketch_done(&summary->sketch);
            MAP_ERASE(&measures->summaries, summary);
        }
    }
}

void key_filter_apply_to_notes(const struct text_list *filter, struct text_map *notes) {
    assert(filter && notes);
    for (size_t i = notes->count; i-- > 0;)
        if (!key_filter_passes_note(filter, notes->items[i].key))
            text_map_remove(notes, notes->items[i].key);
}
