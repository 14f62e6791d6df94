#include "agent/engine/tally.h"

#include <assert.h>

#include "collectors/collector.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/catalog.h"
#include "core/model/key.h"

/* A worker's own series stop this far short of the limit, so that they cannot crowd out the agent's. */
#define RESERVED_SERIES 200
#define NOTES_MAX 200
#define WARNINGS_MAX 16

static struct tally *tally_of(struct emitter *emitter) {
    return CONTAINER_OF(emitter, struct tally, emitter);
}

/* That such a collector's series exist, and that its counters and summaries grow, is no news. */
static bool is_about_time(const struct tally *tally) {
    return collector_registry[tally->collector]->follows_time;
}

static void set_text(struct tally *tally, struct text_map *map, const char *key, const char *text,
                     size_t count_max) {
    const char *present = text_map_get(map, key);
    if (text_equal(present, text) || (!present && map->count >= count_max))
        return;
    CLEANUP_FREE char *clipped = text_make_utf8(xstrndup(text, REPORT_TEXT_MAX));
    text_map_set(map, key, clipped);
    tally->moved = true;
}

static void on_unavailable(struct emitter *out, const char *subject, const char *reason) {
    struct tally *tally = tally_of(out);
    if (reason) {
        set_text(tally, &tally->measures->unavailable, subject, reason, NOTES_MAX);
    } else if (text_map_get(&tally->measures->unavailable, subject)) {
        text_map_remove(&tally->measures->unavailable, subject);
        tally->moved = true;
    }
}

static void on_approximate(struct emitter *out, const char *key, const char *reason) {
    if (reason)
        set_text(tally_of(out), &tally_of(out)->measures->approximate, key, reason, NOTES_MAX);
    else
        text_map_remove(&tally_of(out)->measures->approximate, key);
}

static void on_help(struct emitter *out, const char *name, const char *text) {
    set_text(tally_of(out), &tally_of(out)->measures->help, name, text, REPORT_SERIES_MAX);
}

static void on_warn(struct emitter *out, const char *text) {
    struct tally *tally = tally_of(out);
    if (tally->warned.count >= WARNINGS_MAX || text_list_contains(&tally->warned, text))
        return;
    text_list_add(&tally->warned, text);
    log_warning("%s: %s", tally->report->worker, text);
}

/* `present` is the series, if it exists already. */
static bool has_room(struct tally *tally, const char *key, const void *present) {
    const struct measures *all = tally->measures;
    size_t count = all->counters.count + all->gauges.count + all->peaks.count + all->summaries.count;
    if (present || count < REPORT_SERIES_MAX - RESERVED_SERIES ||
        (count < REPORT_SERIES_MAX - RESERVED_SERIES / 2 && catalog_find(key)))
        return true;
    const char *reason =
        "the worker has more series than a report may hold, so new ones are left out; use fewer label values";
    on_unavailable(&tally->emitter, "series", reason);
    on_warn(&tally->emitter, reason);
    return false;
}

/* Sets *ret_index to where the origin is, or belongs. */
static bool find_origin(const struct tally *tally, size_t collector, uint64_t id, size_t *ret_index) {
    size_t low = 0, high = tally->origins.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct tally_origin *origin = tally->origins.items[middle];
        if (origin->collector == collector && origin->id == id) {
            *ret_index = middle;
            return true;
        }
        if (origin->collector == collector ? origin->id < id : origin->collector < collector)
            low = middle + 1;
        else
            high = middle;
    }
    *ret_index = low;
    return false;
}

struct tally_origin *tally_origin(struct tally *tally, size_t collector, uint64_t id) {
    assert(tally);
    size_t index;
    if (id == ORIGIN_SELF.id)
        collector = 0; /* they all share it */
    if (find_origin(tally, collector, id, &index))
        return tally->origins.items[index];
    APPEND(&tally->origins, NULL);
    struct tally_origin **place = tally->origins.items + index;
    memmove(place + 1, place, (tally->origins.count - 1 - index) * sizeof(*place));
    *place = NEW(struct tally_origin);
    **place = (struct tally_origin){collector, id, tally->sample};
    return *place;
}

static void on_counter(struct emitter *out, struct origin from, const char *key, struct value reading) {
    struct tally *tally = tally_of(out);
    struct series *total = MAP_FIND(&tally->measures->counters, key);
    if (value_to_double(reading) < 0 || !has_room(tally, key, total))
        return;
    struct tally_origin *origin = tally_origin(tally, tally->collector, from.id);
    struct series *last = MAP_ENSURE(&origin->counters, key);
    if (from.predates && origin->first_sample == tally->sample)
        last->value = reading;
    struct value growth =
        value_compare(reading, last->value) >= 0 ? value_subtract(reading, last->value) : reading;
    last->value = reading;
    tally->moved |= (!total || value_to_double(growth) > 0) && !is_about_time(tally);
    if (!total)
        total = MAP_ENSURE(&tally->measures->counters, key);
    total->value = value_add(total->value, growth);
}

static void on_summary(struct emitter *out, struct origin from, const char *key,
                       const struct sketch *reading) {
    struct tally *tally = tally_of(out);
    if (!has_room(tally, key, MAP_FIND(&tally->measures->summaries, key)))
        return;
    struct tally_origin *origin = tally_origin(tally, tally->collector, from.id);
    struct sketch *last = &MAP_ENSURE(&origin->summaries, key)->sketch;
    struct sketch *total = &MAP_ENSURE(&tally->measures->summaries, key)->sketch;

    CLEANUP(sketch_done) struct sketch growth = {0};
    sketch_merge(&growth, reading);
    if (reading->total >= last->total)
        sketch_subtract(&growth, last);
    if (!from.predates || origin->first_sample != tally->sample)
        sketch_merge(total, &growth);
    tally->moved |= growth.total > 0 && !is_about_time(tally);
    sketch_done(last);
    sketch_merge(last, reading);
}

static void origin_free(struct tally_origin *origin) {
    series_map_done(&origin->counters);
    summary_map_done(&origin->summaries);
    free(origin);
}

static void on_retire(struct emitter *out, struct origin from) {
    struct tally *tally = tally_of(out);
    size_t index;
    if (!find_origin(tally, tally->collector, from.id, &index))
        return;
    struct tally_origin **place = tally->origins.items + index;
    origin_free(*place);
    memmove(place, place + 1, (--tally->origins.count - index) * sizeof(*place));
}

static void on_gauge(struct emitter *out, const char *key, struct value value) {
    struct tally *tally = tally_of(out);
    const struct series *present = MAP_FIND(&tally->measures->gauges, key);
    tally->moved |= present ? value_compare(present->value, value) != 0 : !is_about_time(tally);
    if (!(present && tally->keeping_gauges) && has_room(tally, key, present))
        series_map_add(tally->keeping_gauges ? &tally->new_gauges : &tally->measures->gauges, key, value);
}

static void on_peak(struct emitter *out, const char *key, struct value value) {
    struct tally *tally = tally_of(out);
    const struct series *present = MAP_FIND(&tally->measures->peaks, key);
    if ((present && value_compare(value, present->value) <= 0) || !has_room(tally, key, present))
        return;
    series_map_set(&tally->measures->peaks, key, value);
    tally->moved = true;
}

static void on_breakdown(struct emitter *out, const struct breakdown *breakdown) {
    struct tally *tally = tally_of(out);
    struct report *report = tally->report;
    intern_replace(&report->command, breakdown->command);
    intern_replace(&report->memory_peak.program, breakdown->memory_peak->program);
    report->memory_peak.at_ms = breakdown->memory_peak->at_ms;
    step_list_done(&report->steps);
    step_list_merge(&report->steps, breakdown->steps);
    program_map_done(&report->measures.programs);
    program_map_merge(&report->measures.programs, breakdown->programs);
    tally->moved = true;
}

void tally_init(struct tally *tally, struct report *report) {
    *tally = (struct tally){
        .emitter = {.counter = on_counter,
                    .summary = on_summary,
                    .retire = on_retire,
                    .gauge = on_gauge,
                    .peak = on_peak,
                    .breakdown = on_breakdown,
                    .unavailable = on_unavailable,
                    .approximate = on_approximate,
                    .help = on_help,
                    .warn = on_warn},
        .report = report,
        .measures = &report->measures,
    };
}

void tally_done(struct tally *tally) {
    assert(tally);
    FOREACH (origin, tally->origins.items, tally->origins.count)
        origin_free(*origin);
    free(tally->origins.items);
    text_list_done(&tally->warned);
}

void tally_begin(struct tally *tally, bool renew) {
    assert(tally);
    tally->sample++;
    tally->keeping_gauges = !renew;
    if (renew) {
        tally->moved = true;
        series_map_done(&tally->measures->gauges);
        text_map_done(&tally->measures->unavailable);
    }
}

void tally_end(struct tally *tally) {
    assert(tally);
    const struct series_map *gauges = &tally->measures->gauges;
    struct value used;
    FOREACH (gauge, tally->new_gauges.items, tally->new_gauges.count)
        if (has_room(tally, gauge->key, NULL))
            series_map_set(&tally->measures->gauges, gauge->key, gauge->value);
    series_map_done(&tally->new_gauges);
    if (tally->keeping_gauges || !series_map_sum(gauges, "heap_used_bytes", &used))
        return;
    on_peak(&tally->emitter, "heap_peak_bytes", used);
    FOREACH (gauge, gauges->items, gauges->count) {
        const char *labels = text_after(gauge->key, "heap_used_bytes{");
        CLEANUP_FREE char *key = labels ? xasprintf("heap_used_peak_bytes{%s", labels) : NULL;
        if (key && strlen(key) <= KEY_LENGTH_MAX)
            on_peak(&tally->emitter, key, gauge->value);
    }
}
