#include "agent/engine/recorder.h"

#include <assert.h>

#include "core/model/extremes.h"

/* Both must be passed, so a worker that grows to 64 GiB makes about 20 early reports in its life. */
#define URGENT_GROWTH 1.25
#define URGENT_GROWTH_BYTES (256 << 20)

/* `index` is where the key probably is in its map. */
static bool find_sent(const struct packed_report *sent, enum series_kind kind, const char *key, size_t index,
                      struct value *ret) {
    if (!sent)
        return false;
    const struct measures *shape = &sent->layout->shape;
    const struct series_map *map = measures_map(shape, kind);
    const struct series *series =
        index < map->count && map->items[index].key == key ? &map->items[index] : MAP_FIND(map, key);
    if (!series)
        return false;
    size_t start = (kind != SERIES_COUNTER ? shape->counters.count : 0) +
                   (kind == SERIES_PEAK ? shape->gauges.count : 0);
    *ret = packed_report_value(sent, start + (size_t)(series - map->items), series);
    return true;
}

static void reduce(struct report *working, const struct packed_report *sent, int64_t now_ms) {
    CLEANUP(measures_done) struct measures before = {0};
    if (sent)
        packed_report_unpack_series(sent, &before);
    extremes_reduce(&working->samples,
                    sent ? (struct moment){sent->head.elapsed_ms, &before} : (struct moment){0},
                    (struct moment){now_ms, &working->measures}, now_ms);
}

/* Is it time to reduce the samples of a long report interval? A line is let grow by some between two tries.
 */
static bool is_crowded(const struct sample_map *samples) {
    const size_t step = 32;
    FOREACH (line, samples->items, samples->count)
        if (line->count > 0 && line->count % step == 0)
            return true;
    return false;
}

struct noting {
    struct report *working;
    const struct packed_report *sent;
    int64_t previous_ms, now_ms;
};

/* A new line starts with the value that the series had kept until the sample before. */
static struct sample_line *start_line(const struct noting *noting, const char *key,
                                      const struct value *kept) {
    struct sample_line *line = MAP_ENSURE(&noting->working->samples, key);
    if (kept && noting->sent && noting->previous_ms > noting->sent->head.elapsed_ms)
        sample_line_add(line, (struct sample){noting->previous_ms, *kept});
    return line;
}

static void note_map(const struct noting *noting, enum series_kind kind) {
    const struct series_map *map = measures_map(&noting->working->measures, kind);
    for (size_t i = 0; i < map->count; i++) {
        const struct series *series = &map->items[i];
        if (kind == SERIES_COUNTER && !extremes_follow_counter(series->key))
            continue;
        struct sample_line *line = MAP_FIND(&noting->working->samples, series->key);
        if (!line) {
            struct value kept;
            bool known = find_sent(noting->sent, kind, series->key, i, &kept);
            int change = known ? value_compare(series->value, kept) : noting->sent != NULL;
            /* The counters of a resumed attempt can be behind those that it has reported. */
            if (change == 0 || (change < 0 && kind == SERIES_COUNTER))
                continue;
            line = start_line(noting, series->key, known ? &kept : NULL);
        }
        sample_line_add(line, (struct sample){noting->now_ms, series->value});
    }
}

/* A peak that has risen above every sample of its gauge came between the last two. */
static void note_spike(const struct noting *noting, const char *gauge, const char *peak_key) {
    const struct measures *measures = &noting->working->measures;
    const struct value *peak = series_map_get(&measures->peaks, peak_key),
                       *now = series_map_get(&measures->gauges, gauge);
    struct value kept;
    bool resumed = !noting->sent && noting->working->seq > 0;
    if (!peak || resumed || (now && value_compare(*now, *peak) >= 0) ||
        (find_sent(noting->sent, SERIES_PEAK, peak_key, 0, &kept) && value_compare(kept, *peak) >= 0))
        return;
    struct sample_line *line = MAP_FIND(&noting->working->samples, gauge);
    FOREACH (sample, line ? line->items : NULL, line->count)
        if (value_compare(sample->value, *peak) >= 0)
            return;
    if (!line)
        line =
            start_line(noting, gauge, find_sent(noting->sent, SERIES_GAUGE, gauge, 0, &kept) ? &kept : NULL);
    sample_line_add(line, (struct sample){MAX(noting->now_ms - 1, noting->previous_ms), *peak});
}

void recorder_note(struct report *working, const struct packed_report *sent, int64_t previous_ms,
                   int64_t now_ms) {
    assert(working);
    now_ms = MAX(now_ms, 0);
    struct noting noting = {working, sent, MIN(MAX(previous_ms, 0), now_ms), now_ms};
    if (is_crowded(&working->samples))
        reduce(working, sent, now_ms);
    FOREACH (each, peaked_gauges, PEAKED_GAUGES)
        note_spike(&noting, each->gauge, each->peak);
    note_map(&noting, SERIES_COUNTER);
    note_map(&noting, SERIES_GAUGE);
}

void recorder_finish(struct report *working, const struct packed_report *sent) {
    assert(working);
    const struct measures *measures = &working->measures;
    /* The report itself has the last sample. */
    FOREACH (line, working->samples.items, working->samples.count) {
        const struct value *now =
            series_map_get(&measures->gauges, line->key) ?: series_map_get(&measures->counters, line->key);
        while (now && line->count > 0 && line->items[line->count - 1].elapsed_ms >= working->elapsed_ms &&
               value_compare(line->items[line->count - 1].value, *now) == 0)
            line->count--;
    }
    if (!sample_map_is_empty(&working->samples))
        reduce(working, sent, working->elapsed_ms);
}

bool recorder_is_urgent(const struct report *working, const struct packed_report *sent) {
    assert(working);
    const char *key = "footprint_peak_bytes";
    const struct value *peak = series_map_get(&working->measures.peaks, key);
    struct value reported = {0};
    find_sent(sent, SERIES_PEAK, key, 0, &reported);
    double before = value_to_double(reported);
    return peak && value_to_double(*peak) > MAX(before * URGENT_GROWTH, before + URGENT_GROWTH_BYTES);
}
