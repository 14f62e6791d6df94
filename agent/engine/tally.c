#include "agent/engine/tally.h"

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

static void set_text(struct text_map *map, const char *key, const char *text, size_t count_max) {
    const char *present = text_map_get(map, key);
    if (text_equal(present, text) || (!present && map->count >= count_max))
        return;
    CLEANUP_FREE char *clipped = text_make_utf8(xstrndup(text, REPORT_TEXT_MAX));
    text_map_set(map, key, clipped);
}

static void on_unavailable(struct emitter *out, const char *subject, const char *reason) {
    if (reason)
        set_text(&tally_of(out)->measures->unavailable, subject, reason, NOTES_MAX);
    else
        text_map_remove(&tally_of(out)->measures->unavailable, subject);
}

static void on_approximate(struct emitter *out, const char *key, const char *reason) {
    set_text(&tally_of(out)->measures->approximate, key, reason, NOTES_MAX);
}

static void on_help(struct emitter *out, const char *name, const char *text) {
    set_text(&tally_of(out)->measures->help, name, text, REPORT_SERIES_MAX);
}

static void on_warn(struct emitter *out, const char *text) {
    struct tally *tally = tally_of(out);
    if (tally->warned.count >= WARNINGS_MAX || text_list_contains(&tally->warned, text))
        return;
    text_list_add(&tally->warned, text);
    log_warning("%s: %s", tally->worker, text);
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

static struct tally_origin *find_origin(const struct tally *tally, size_t collector, uint64_t id) {
    struct origin_key key;
    memset(&key, 0, sizeof(key));
    key.collector = collector;
    key.id = id;
    struct tally_origin *origin;
    HASH_FIND(hh, tally->origins, &key, sizeof(key), origin);
    return origin;
}

struct tally_origin *tally_origin(struct tally *tally, size_t collector, uint64_t id) {
    struct tally_origin *origin = find_origin(tally, collector, id);
    if (!origin) {
        origin = NEW(struct tally_origin);
        *origin = (struct tally_origin){{collector, id}, tally->sample};
        HASH_ADD(hh, tally->origins, key, sizeof(origin->key), origin);
    }
    return origin;
}

static void on_counter(struct emitter *out, struct origin from, const char *key, struct value reading) {
    struct tally *tally = tally_of(out);
    struct series *total = MAP_FIND(&tally->measures->counters, key);
    if (value_to_double(reading) < 0 || !has_room(tally, key, total))
        return;
    struct tally_origin *origin = tally_origin(tally, tally->collector, from.id);
    struct series *last = MAP_ENSURE(&origin->last.counters, key);
    if (from.predates && origin->first_sample == tally->sample)
        last->value = reading;
    struct value growth =
        value_compare(reading, last->value) >= 0 ? value_subtract(reading, last->value) : reading;
    last->value = reading;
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
    struct sketch *last = &MAP_ENSURE(&origin->last.summaries, key)->sketch;
    struct sketch *total = &MAP_ENSURE(&tally->measures->summaries, key)->sketch;

    CLEANUP(sketch_done) struct sketch growth = {0};
    sketch_merge(&growth, reading);
    if (reading->total >= last->total)
        sketch_subtract(&growth, last);
    if (!from.predates || origin->first_sample != tally->sample)
        sketch_merge(total, &growth);
    sketch_done(last);
    sketch_merge(last, reading);
}

static void origin_remove(struct tally *tally, struct tally_origin *origin) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer cannot follow uthash's links
    HASH_DEL(tally->origins, origin);
    measures_done(&origin->last);
    free(origin);
}

static void on_retire(struct emitter *out, struct origin from) {
    struct tally *tally = tally_of(out);
    struct tally_origin *origin = find_origin(tally, tally->collector, from.id);
    if (origin)
        origin_remove(tally, origin);
}

static void on_gauge(struct emitter *out, const char *key, struct value value) {
    struct tally *tally = tally_of(out);
    const struct series *present = MAP_FIND(&tally->measures->gauges, key);
    if (!(present && tally->keeping_gauges) && has_room(tally, key, present))
        series_map_add(tally->keeping_gauges ? &tally->new_gauges : &tally->measures->gauges, key, value);
}

static void on_peak(struct emitter *out, const char *key, struct value value) {
    struct tally *tally = tally_of(out);
    if (has_room(tally, key, MAP_FIND(&tally->measures->peaks, key)))
        series_map_raise(&tally->measures->peaks, key, value);
}

void tally_init(struct tally *tally, struct measures *measures, const char *worker) {
    *tally = (struct tally){
        .emitter = {.counter = on_counter,
                    .summary = on_summary,
                    .retire = on_retire,
                    .gauge = on_gauge,
                    .peak = on_peak,
                    .unavailable = on_unavailable,
                    .approximate = on_approximate,
                    .help = on_help,
                    .warn = on_warn},
        .measures = measures,
        .worker = worker,
    };
}

void tally_done(struct tally *tally) {
    struct tally_origin *origin, *next;
    HASH_ITER (hh, tally->origins, origin, next)
        origin_remove(tally, origin);
    text_list_done(&tally->warned);
}

void tally_begin(struct tally *tally, bool renew) {
    tally->sample++;
    tally->keeping_gauges = !renew;
    if (renew) {
        series_map_done(&tally->measures->gauges);
        text_map_done(&tally->measures->unavailable);
    }
}

void tally_end(struct tally *tally) {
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
