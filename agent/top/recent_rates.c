#include "agent/top/recent_rates.h"

#include <assert.h>

#include "core/analysis/gpus.h"
#include "core/base/text.h"
#include "core/model/key.h"

static char *key_names[] = {"footprint_bytes", "rss_bytes",      "cpu_ns", "gc_pause_ns",
                            "io_read_bytes",   "io_write_bytes", "wall_ns"};
const struct text_list recent_rates_keys = {key_names, ELEMENTSOF(key_names)};

static void entry_done(struct rates_entry *entry) {
    report_unref(entry->rates->latest);
    report_unref(entry->rates->earlier);
    free(entry->rates);
    intern_release(entry->key);
}

void rates_map_done(struct rates_map *rates_map) {
    assert(rates_map);
    FOREACH (entry, rates_map->items, rates_map->count)
        entry_done(entry);
    free(rates_map->items);
    *rates_map = (struct rates_map){0};
}

static struct recent_rates *find_rates(struct rates_map *rates_map, const char *job, const char *worker,
                                       const char *attempt) {
    CLEANUP_FREE char *key = xasprintf("%s\n%s\n%s", job, worker, attempt);
    struct rates_entry *entry = MAP_ENSURE(rates_map, key);
    if (!entry->rates)
        entry->rates = NEW(struct recent_rates);
    return entry->rates;
}

struct recent_rates *recent_rates_of(struct rates_map *rates_map, const struct report *report) {
    assert(rates_map && report);
    return find_rates(rates_map, report->job, report->worker, report->attempt);
}

static void push(float *points, size_t count, double value) {
    if (count == RECENT_RATES_POINTS)
        memmove(points, points + 1, --count * sizeof(*points));
    points[count] = (float)value;
}

static void recent_rates_add(struct recent_rates *rates, struct report *report) {
    if (rates->latest && figure_elapsed_ms(report) <= figure_elapsed_ms(rates->latest))
        return;
    if (rates->latest) {
        struct worker_row row = worker_row_compute(report, rates->latest, 0);
        push(rates->cores, rates->count, row.cores);
        push(rates->memory_bytes, rates->count, row.memory_bytes);
        rates->count = MIN(rates->count + 1, RECENT_RATES_POINTS);
    }
    report_unref(rates->earlier);
    rates->earlier = rates->latest;
    rates->latest = report_ref(report);
}

void rates_map_update(struct rates_map *rates_map, const struct report_list *reports) {
    assert(rates_map && reports);
    FOREACH (report, reports->items, reports->count) {
        struct recent_rates *rates = recent_rates_of(rates_map, *report);
        recent_rates_add(rates, *report);
        rates->wanted = true;
    }
    size_t kept = 0;
    FOREACH (entry, rates_map->items, rates_map->count) {
        if (TAKE_VALUE(entry->rates->wanted, false))
            rates_map->items[kept++] = *entry;
        else
            entry_done(entry);
    }
    rates_map->count = kept;
}

/* What the lines of one attempt say of one moment, as a report. */
static struct report *report_at(const struct history_line *lines, size_t count, int64_t elapsed_ms) {
    struct report *report = report_new();
    report->attempt = xstrdup(lines->attempt);
    report->elapsed_ms = elapsed_ms;
    FOREACH (line, lines, count) {
        struct measures *measures = &report->measures;
        bool gauge = key_has_name(line->key, "footprint_bytes") || key_has_name(line->key, "rss_bytes");
        struct series_map *map = gauge ? &measures->gauges : &measures->counters;
        for (size_t i = line->count; i-- > 0 && line->items[i].elapsed_ms >= elapsed_ms;)
            if (line->items[i].elapsed_ms == elapsed_ms)
                series_map_set(map, line->key, line->items[i].value);
    }
    return report;
}

void rates_map_seed(struct rates_map *rates_map, const struct report *of_run, const struct history *history) {
    assert(rates_map && of_run && history);
    for (size_t start = 0, end = 0; start < history->count; start = end) {
        const struct history_line *first = &history->items[start];
        while (end < history->count && text_equal(history->items[end].attempt, first->attempt) &&
               text_equal(history->items[end].worker, first->worker))
            end++;
        struct recent_rates *rates = find_rates(rates_map, of_run->job, first->worker, first->attempt);
        for (size_t i = first->count - MIN(first->count, RECENT_RATES_POINTS + 1); i < first->count; i++) {
            CLEANUP(report_unrefp)
            struct report *past = report_at(first, end - start, first->items[i].elapsed_ms);
            recent_rates_add(rates, past);
        }
    }
}

struct worker_row recent_rates_row(const struct recent_rates *rates, const struct report *report) {
    assert(rates && report);
    return worker_row_compute(report, report->state == REPORT_RUNNING ? rates->earlier : NULL, 0);
}

void recent_rates_time(const struct recent_rates *rates, const struct report *report,
                       struct time_shares *ret) {
    assert(rates && report && ret);
    bool recent = report->state == REPORT_RUNNING && rates->earlier;
    time_shares_compute(&report->measures.counters, recent ? &rates->earlier->measures.counters : NULL, ret);
}

double recent_rates_gpu(const struct recent_rates *rates, const struct report *report) {
    assert(rates && report);
    const struct series_map *counters = &report->measures.counters;
    /* A report that `rates_map_seed` has pieced together lacks these counters, and then counts as 0. */
    bool recent = report->state == REPORT_RUNNING && rates->earlier;
    return gpu_busy_share(counters, recent ? &rates->earlier->measures.counters : NULL);
}
