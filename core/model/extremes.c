#include "core/model/extremes.h"

#include <assert.h>
#include <math.h>

#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/thinning.h"

/* How many recent samples a series keeps, and how many of a worker's own counters, and gauges, keep them. */
#define RECENT_SAMPLES_MAX 600
#define OWN_SERIES_MAX 8

/* Besides its extremes, a gauge keeps up to this many samples that lie off the line by this part of its size.
 */
#define CORNERS_MAX 4
#define CORNER_SHARE 0.1

/* How many of the catalog's gauges, and of others, can leave samples in a report that no longer has them. */
#define GONE_GAUGES_MAX 32

const struct peaked_gauge peaked_gauges[PEAKED_GAUGES] = {{"footprint_bytes", "footprint_peak_bytes"},
                                                          {"rss_bytes", "rss_peak_bytes"}};

static bool is_main(const char *key) {
    static const char *const names[] = {"cpu_ns",        "footprint_bytes", "gc_pause_ns", "heap_used_bytes",
                                        "io_read_bytes", "io_write_bytes",  "processes",   "rss_bytes"};
    FOREACH (name, names, ELEMENTSOF(names))
        if (**name == *key && key_has_name(key, *name))
            return true;
    return false;
}

bool extremes_follow_counter(const char *key) {
    assert(key);
    return is_main(key) || text_after(key, KEY_APP_PREFIX);
}

struct moment moment_of(const struct report *report) {
    assert(report);
    return (struct moment){thinning_position_ms(report), &report->measures, &report->samples};
}

static bool is_recent(int64_t elapsed_ms, int64_t newest_ms) {
    return elapsed_ms >= newest_ms - EXTREMES_RECENT_MS;
}

void extremes_carry(struct sample_map *carried, struct moment dropped, int64_t newest_ms) {
    assert(carried && dropped.measures);
    const struct series_map *counters = &dropped.measures->counters, *gauges = &dropped.measures->gauges;
    if (dropped.samples)
        sample_map_merge(carried, dropped.samples);
    FOREACH (gauge, gauges->items, gauges->count)
        sample_line_add(MAP_ENSURE(carried, gauge->key), (struct sample){dropped.elapsed_ms, gauge->value});
    FOREACH (counter, counters->items, is_recent(dropped.elapsed_ms, newest_ms) ? counters->count : 0)
        if (extremes_follow_counter(counter->key))
            sample_line_add(MAP_ENSURE(carried, counter->key),
                            (struct sample){dropped.elapsed_ms, counter->value});
}

struct vertex {
    struct sample sample;
    bool kept;
};

/* Starts as {0}. */
struct outline {
    struct vertex *items;
    size_t count, capacity;
};

/* Returns the vertex that lies furthest from the line through those that are kept, if that is over `least`.
 */
static struct vertex *find_corner(const struct outline *outline, double least) {
    struct vertex *corner = NULL, *last = outline->items + outline->count - 1;
    for (struct vertex *left = outline->items, *right; left < last; left = right) {
        for (right = left + 1; !right->kept;)
            right++;
        double span_ms = fmax((double)(right->sample.elapsed_ms - left->sample.elapsed_ms), 1);
        for (struct vertex *each = left + 1; each < right; each++) {
            double part = (double)(each->sample.elapsed_ms - left->sample.elapsed_ms) / span_ms;
            double drawn = value_to_double(left->sample.value) * (1 - part) +
                           value_to_double(right->sample.value) * part;
            double distance = fabs(value_to_double(each->sample.value) - drawn);
            if (distance > least) {
                least = distance;
                corner = each;
            }
        }
    }
    return corner;
}

static void choose_vertices(struct outline *outline) {
    struct vertex *first = outline->items, *last = first + outline->count - 1;
    bool rises = value_compare(first->sample.value, last->sample.value) < 0;
    struct vertex *lowest = rises ? first : last, *highest = rises ? last : first;
    FOREACH (each, outline->items, outline->count) {
        lowest = value_compare(each->sample.value, lowest->sample.value) < 0 ? each : lowest;
        highest = value_compare(each->sample.value, highest->sample.value) > 0 ? each : highest;
    }
    first->kept = last->kept = lowest->kept = highest->kept = true;
    double size =
        fmax(fabs(value_to_double(lowest->sample.value)), fabs(value_to_double(highest->sample.value)));
    struct vertex *corner;
    for (size_t i = 0; i < CORNERS_MAX && (corner = find_corner(outline, size * CORNER_SHARE)); i++)
        corner->kept = true;
}

/* What the reports on either side of a line read. NULL where the report, or the series in it, is absent. */
struct ends {
    const struct value *before, *after;
    int64_t before_ms, after_ms;
};

/* Moves what is kept of the first `old` samples to the line's start, and returns how many that is. */
static size_t reduce_gauge(struct sample_line *line, size_t old, struct ends ends) {
    struct outline outline = {0};
    RESERVE(outline.items, outline.capacity, old + 2);
    size_t start = ends.before && ends.before_ms <= line->items[0].elapsed_ms, kept = 0;
    if (start > 0)
        APPEND(&outline, (struct vertex){{ends.before_ms, *ends.before}});
    FOREACH (sample, line->items, MIN(old + 1, line->count))
        APPEND(&outline, (struct vertex){*sample});
    if (old == line->count && ends.after)
        APPEND(&outline, (struct vertex){{ends.after_ms, *ends.after}});
    choose_vertices(&outline);
    FOREACH (vertex, outline.items + start, old)
        if (vertex->kept)
            line->items[kept++] = vertex->sample;
    free(outline.items);
    return kept;
}

static bool is_always(const struct sample_line *line, struct value value) {
    FOREACH (sample, line->items, line->count)
        if (value_compare(sample->value, value) != 0)
            return false;
    return true;
}

/* What one report's lines have used of the bounds. */
struct reduction {
    struct moment before, after;
    int64_t newest_ms;
    size_t own_counters, own_gauges, gone_known_gauges, gone_own_gauges;
};

static struct ends find_ends(const struct reduction *reduction, const char *key, enum series_kind kind) {
    const struct measures *before = reduction->before.measures;
    return (struct ends){before ? series_map_get(measures_map(before, kind), key) : NULL,
                         series_map_get(measures_map(reduction->after.measures, kind), key),
                         reduction->before.elapsed_ms, reduction->after.elapsed_ms};
}

/* A worker that puts a step's number in a label makes keys without end. Each has one value, and goes with the
 * reports that had it. */
static bool keeps_gone_gauge(struct reduction *reduction, const struct sample_line *line, struct ends ends) {
    if (catalog_find(line->key))
        return ++reduction->gone_known_gauges <= GONE_GAUGES_MAX;
    if (reduction->before.measures && !ends.before && strchr(line->key, '{') &&
        is_always(line, line->items[0].value))
        return false;
    return ++reduction->gone_own_gauges <= GONE_GAUGES_MAX;
}

static size_t count_old(struct reduction *reduction, const struct sample_line *line, bool counter) {
    size_t *own = counter ? &reduction->own_counters : &reduction->own_gauges;
    if (!is_main(line->key) && !(text_after(line->key, KEY_APP_PREFIX) && ++*own <= OWN_SERIES_MAX))
        return line->count;
    size_t old = line->count - MIN(line->count, RECENT_SAMPLES_MAX);
    while (old < line->count && !is_recent(line->items[old].elapsed_ms, reduction->newest_ms))
        old++;
    return old;
}

static void reduce_line(struct reduction *reduction, struct sample_line *line) {
    bool counter = series_map_get(&reduction->after.measures->counters, line->key) &&
                   !series_map_get(&reduction->after.measures->gauges, line->key);
    struct ends ends = find_ends(reduction, line->key, counter ? SERIES_COUNTER : SERIES_GAUGE);
    /* A client that dates its reports by a wall clock can go back in time. */
    FOREACH (sample, line->items, line->count)
        sample->elapsed_ms = MIN(sample->elapsed_ms, ends.after_ms);
    if (ends.after ? is_always(line, *ends.after) && (!ends.before || is_always(line, *ends.before))
                   : !keeps_gone_gauge(reduction, line, ends)) {
        line->count = 0;
        return;
    }
    size_t old = count_old(reduction, line, counter);
    size_t kept = counter || old == 0 ? 0 : reduce_gauge(line, old, ends);
    memmove(line->items + kept, line->items + old, (line->count - old) * sizeof(*line->items));
    line->count -= old - kept;
}

void extremes_reduce(struct sample_map *samples, struct moment before, struct moment after,
                     int64_t newest_ms) {
    assert(samples && after.measures);
    if (after.samples)
        sample_map_merge(samples, after.samples);
    struct reduction reduction = {before, after, newest_ms};
    FOREACH (line, samples->items, samples->count)
        if (line->count > 0)
            reduce_line(&reduction, line);
}

/* Is `newer` a heartbeat, or the like, next to which `older` shows nothing? */
static bool adds_nothing(const struct packed_report *older, const struct packed_report *newer) {
    const struct measures *shape = &older->layout->shape;
    if (older->layout != newer->layout || older->head.samples.count > 0)
        return false;
    for (size_t i = 0; i < shape->counters.count + shape->gauges.count; i++)
        if (older->values[i] != newer->values[i] &&
            (i >= shape->counters.count || extremes_follow_counter(shape->counters.items[i].key)))
            return false;
    return true;
}

static struct packed_report *combine(const struct packed_report *older, const struct packed_report *newer) {
    CLEANUP(report_unrefp) struct report *dropped = report_unpack(older);
    CLEANUP(report_unrefp) struct report *heir = report_unpack(newer);
    struct moment after = moment_of(heir);
    struct sample_map carried = {0};
    if (dropped->seq == heir->seq)
        sample_map_merge(&carried, &dropped->samples);
    else
        extremes_carry(&carried, moment_of(dropped), after.elapsed_ms);
    extremes_reduce(&carried, (struct moment){0}, after, after.elapsed_ms);
    sample_map_done(&heir->samples);
    heir->samples = carried;
    return report_pack(heir);
}

void extremes_supersede(struct packed_report **held, struct packed_report *newer) {
    assert(held && newer);
    CLEANUP(packed_report_unrefp) struct packed_report *older = *held;
    *held = !older || adds_nothing(older, newer) ? packed_report_ref(newer) : combine(older, newer);
}
