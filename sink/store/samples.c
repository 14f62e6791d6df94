#include "sink/store/samples.h"

#include <assert.h>

#include "core/query/key_filter.h"

/* Counters take the odd numbers, and gauges the even ones. */
static size_t find_place(const struct measures *measures, const char *key) {
    const struct series *gauge = MAP_FIND(&measures->gauges, key);
    if (gauge)
        return (size_t)(gauge - measures->gauges.items) * 2 + 2;
    const struct series *counter = MAP_FIND(&measures->counters, key);
    return counter ? (size_t)(counter - measures->counters.items) * 2 + 1 : 0;
}

void pack_samples(struct moment report, struct buffer *out) {
    assert(report.measures && report.samples && out);
    FOREACH (line, report.samples->items, report.samples->count) {
        if (line->count == 0)
            continue;
        size_t place = find_place(report.measures, line->key);
        put_unsigned(place, out);
        if (place == 0)
            pack_text(line->key, out);
        put_unsigned(line->count, out);
        FOREACH (sample, line->items, line->count) {
            put_unsigned((uint64_t)(report.elapsed_ms - sample->elapsed_ms), out);
            put_value(sample->value, out);
        }
    }
}

/* Returns NULL for a series that is not wanted. */
static const char *get_key(struct packed *packed, const struct stored_layout *layout,
                           const struct text_list *keys) {
    uint64_t place = get_unsigned(packed);
    if (place == 0) {
        const char *key = unpack_text(packed);
        return key_filter_passes(keys, key) ? key : NULL;
    }
    const struct layout_part *part = place % 2 == 1 ? &layout->counters : &layout->gauges;
    size_t index = (place - 1) / 2;
    packed->damaged |= index >= part->count;
    return !packed->damaged && part->wanted[index] ? part->keys[index] : NULL;
}

bool unpack_point(const struct history_row *row, const struct stored_layout *layout,
                  const struct text_list *keys, struct obstack *arena, struct measures *ret_measures,
                  struct sample_map *ret_samples) {
    assert(row && layout && keys && ret_samples);
    struct packed packed = row->numbers;
    unpack_leading_numbers(&packed, layout, arena, ret_measures);
    while (!packed.damaged && packed.at < packed.end) {
        const char *key = get_key(&packed, layout, keys);
        size_t count = get_count(&packed);
        struct sample_line *line = key && !packed.damaged ? MAP_ENSURE(ret_samples, key) : NULL;
        if (line)
            RESERVE(line->items, line->capacity, count);
        for (; count > 0; count--) {
            int64_t age_ms = (int64_t)get_at_most(&packed, (uint64_t)MAX(row->position_ms, 0));
            struct value value = get_value(&packed);
            if (line)
                APPEND(line, (struct sample){row->position_ms - age_ms, value});
        }
    }
    return !packed.damaged;
}
