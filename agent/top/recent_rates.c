#include "agent/top/recent_rates.h"

#include "core/base/text.h"
#include "core/model/key.h"

static char *key_names[] = {"rss_bytes", "cpu_ns", "gc_pause_ns", "io_read_bytes", "io_write_bytes"};
const struct text_list trail_keys = {key_names, ELEMENTSOF(key_names)};

static void entry_done(struct trail_entry *entry) {
    report_unref(entry->trail->latest);
    report_unref(entry->trail->earlier);
    free(entry->trail);
    intern_release(entry->key);
}

void trail_map_done(struct trail_map *trails) {
    FOREACH (entry, trails->items, trails->count)
        entry_done(entry);
    free(trails->items);
    *trails = (struct trail_map){0};
}

static struct trail *find_trail(struct trail_map *trails, const char *job, const char *worker,
                                const char *attempt) {
    CLEANUP_FREE char *key = xasprintf("%s\n%s\n%s", job, worker, attempt);
    struct trail_entry *entry = MAP_ENSURE(trails, key);
    if (!entry->trail)
        entry->trail = NEW(struct trail);
    return entry->trail;
}

struct trail *trail_of(struct trail_map *trails, const struct report *report) {
    return find_trail(trails, report->job, report->worker, report->attempt);
}

static void push(float *points, size_t count, double value) {
    if (count == TRAIL_POINTS)
        memmove(points, points + 1, --count * sizeof(*points));
    points[count] = (float)value;
}

static void trail_add(struct trail *trail, struct report *report) {
    if (trail->latest && figure_elapsed_ms(report) <= figure_elapsed_ms(trail->latest))
        return;
    if (trail->latest) {
        struct worker_row row = worker_row_compute(report, trail->latest, 0);
        push(trail->cores, trail->count, row.cores);
        push(trail->rss_bytes, trail->count, row.rss_bytes);
        trail->count = MIN(trail->count + 1, TRAIL_POINTS);
    }
    report_unref(trail->earlier);
    trail->earlier = trail->latest;
    trail->latest = report_ref(report);
}

void trail_map_update(struct trail_map *trails, const struct report_list *reports) {
    FOREACH (report, reports->items, reports->count) {
        struct trail *trail = trail_of(trails, *report);
        trail_add(trail, *report);
        trail->wanted = true;
    }
    size_t kept = 0;
    FOREACH (entry, trails->items, trails->count) {
        if (TAKE_VALUE(entry->trail->wanted, false))
            trails->items[kept++] = *entry;
        else
            entry_done(entry);
    }
    trails->count = kept;
}

/* What the lines of one attempt say of one moment, as a report. */
static struct report *recall(const struct history_line *lines, size_t count, int64_t elapsed_ms) {
    struct report *report = report_new();
    report->attempt = xstrdup(lines->attempt);
    report->elapsed_ms = elapsed_ms;
    FOREACH (line, lines, count) {
        struct measures *measures = &report->measures;
        struct series_map *map =
            key_has_name(line->key, "rss_bytes") ? &measures->gauges : &measures->counters;
        for (size_t i = line->count; i-- > 0 && line->items[i].elapsed_ms >= elapsed_ms;)
            if (line->items[i].elapsed_ms == elapsed_ms)
                series_map_set(map, line->key, line->items[i].value);
    }
    return report;
}

void trail_map_seed(struct trail_map *trails, const struct report *of_run, const struct history *history) {
    for (size_t start = 0, end = 0; start < history->count; start = end) {
        const struct history_line *first = &history->items[start];
        while (end < history->count && text_equal(history->items[end].attempt, first->attempt) &&
               text_equal(history->items[end].worker, first->worker))
            end++;
        struct trail *trail = find_trail(trails, of_run->job, first->worker, first->attempt);
        for (size_t i = first->count - MIN(first->count, TRAIL_POINTS + 1); i < first->count; i++) {
            CLEANUP(report_unrefp)
            struct report *past = recall(first, end - start, first->items[i].elapsed_ms);
            trail_add(trail, past);
        }
    }
}

struct worker_row trail_row(const struct trail *trail, const struct report *report) {
    return worker_row_compute(report, report->state == REPORT_RUNNING ? trail->earlier : NULL, 0);
}
