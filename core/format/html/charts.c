#include "core/format/html/charts.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/model/key.h"
#include "core/query/history_figures.h"
#include "core/resource/spec.h"

#define ATTEMPTS_MAX 100
#define OWN_CHARTS_MAX 12

struct chart {
    const char *title, *unit;
    double scale;
    enum {
        LEVEL,       /* of gauges */
        RATE,        /* of counters, a second */
        RATE_IF_ANY, /* likewise, but a counter that never moved has no line */
    } kind;
    struct chart_part {
        const char *name, *label;
    } parts[3];
    const char *limit; /* an entry of the request, or a gauge */
    double limit_scale;
};

/* The first ones are those that a run's workers are compared by, on the first part, or for a worker that
 * lacks that gauge on the second. */
#define RUN_CHARTS 2
static const struct chart charts[] = {
    {"CPU", "cores", 1e-9, RATE, {{"cpu_ns", "total"}, {"cpu_system_ns", "system"}}, RESOURCE_CPU, 1e-3},
    {"Memory",
     "bytes",
     1,
     LEVEL,
     {{"footprint_bytes", "footprint"}, {"rss_bytes", "RSS"}, {"pss_bytes", "PSS"}},
     RESOURCE_MEMORY,
     1},
    {"Heap",
     "bytes",
     1,
     LEVEL,
     {{"heap_used_bytes", "used"}, {"heap_committed_bytes", "committed"}},
     "heap_max_bytes",
     1},
    {"GC pauses", "share", 1e-9, RATE, {{"gc_pause_ns", ""}}},
    {"Reads by scheme", "bytes/s", 1, RATE_IF_ANY, {{"fs_read_bytes", ""}}},
    {"Writes by scheme", "bytes/s", 1, RATE_IF_ANY, {{"fs_write_bytes", ""}}},
    {"Time in calls by scheme",
     "share",
     1e-9,
     RATE_IF_ANY,
     {{"fs_read_ns", "read"}, {"fs_write_ns", "write"}, {"fs_metadata_ns", "metadata"}}},
    {"I/O", "bytes/s", 1, RATE, {{"io_read_bytes", "read"}, {"io_write_bytes", "written"}}},
    {"Disk", "bytes/s", 1, RATE_IF_ANY, {{"disk_read_bytes", "read"}, {"disk_write_bytes", "written"}}},
    {"Stalls", "share", 1e-9, RATE_IF_ANY, {{"stall_ns", ""}}},
    {"Cache lookups", "count/s", 1, RATE, {{"cache_hits", "hits"}, {"cache_misses", "misses"}}},
};

/* A counter was 0 at the report before the one that it first appears in, or else at the attempt's start. */
static int64_t find_zero_ms(const struct history *history, const struct history_line *line) {
    const struct history_line *first = line;
    while (first > history->items && text_equal(first[-1].attempt, line->attempt) &&
           text_equal(first[-1].worker, line->worker))
        first--;
    int64_t zero_ms = 0;
    FOREACH (point, first->items, first->count)
        if (point->elapsed_ms < line->items[0].elapsed_ms)
            zero_ms = point->elapsed_ms;
    return zero_ms;
}

/* Times count back from the last point by the monotonic clock, so a step of the wall clock folds no line. */
static void put_point(const struct history_line *line, int64_t elapsed_ms, double value, struct buffer *out) {
    const struct history_point *last = &line->items[line->count - 1];
    if (!isfinite(value))
        return;
    json_put_comma(out);
    buffer_printf(out, "[%.0f,%.6g]", (double)last->time_ms - (double)last->elapsed_ms + (double)elapsed_ms,
                  value);
}

/* Each point has the mean since the one before it. The first marks the start, and repeats the second. */
static void put_rates(const struct history_line *line, int64_t zero_ms, double scale, struct buffer *out) {
    const struct history_point *last = &line->items[line->count - 1];
    struct history_point from = {.elapsed_ms = zero_ms};
    bool begun = false;
    FOREACH (point, line->items, line->count) {
        double span_ms = (double)point->elapsed_ms - (double)from.elapsed_ms;
        double left_ms = (double)last->elapsed_ms - (double)point->elapsed_ms;
        if (span_ms <= 0 || (point != last && fmin(span_ms, left_ms) < HISTORY_RATE_SPAN_MIN_MS))
            continue;
        double growth = value_to_double(value_subtract(point->value, from.value));
        double rate = fmax(growth, 0) * (scale * 1000 / span_ms);
        if (!begun)
            put_point(line, from.elapsed_ms, rate, out);
        put_point(line, point->elapsed_ms, rate, out);
        begun = true;
        from = *point;
    }
}

static void put_levels(const struct history *history, const struct history_line *line, double scale,
                       struct buffer *out) {
    struct history_point spike;
    bool missed = history_find_missed_peak(history, line, &spike);
    FOREACH (point, line->items, line->count) {
        if (missed && (spike.elapsed_ms <= point->elapsed_ms || point == point_end - 1)) {
            put_point(line, MIN(spike.elapsed_ms, point->elapsed_ms), value_to_double(spike.value) * scale,
                      out);
            missed = false;
        }
        put_point(line, point->elapsed_ms, value_to_double(point->value) * scale, out);
    }
}

static void add_key(struct text_list *keys, const char *key) {
    text_list_add(keys, key);
    if (history_peak_key(key))
        text_list_add(keys, history_peak_key(key));
}

static bool is_drawn(const struct history_line *line, const struct report_list *attempts) {
    if (line->count == 0 || !text_equal(line->worker, attempts->items[0]->worker))
        return false;
    FOREACH (report, attempts->items, attempts->count)
        if (text_equal((*report)->attempt, line->attempt))
            return true;
    return false;
}

/* A line has a stretch for each attempt. */
static void put_line(const struct chart *chart, const char *key, const char *label,
                     const struct report_list *attempts, const struct history *history, struct buffer *out) {
    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("label", label, out);
    buffer_puts(out, ",\"stretches\":[");
    FOREACH (line, history->items, history->count) {
        if (!text_equal(line->key, key) || !is_drawn(line, attempts))
            continue;
        json_put_comma(out);
        buffer_putc(out, '[');
        if (chart->kind != LEVEL)
            put_rates(line, find_zero_ms(history, line), chart->scale, out);
        else
            put_levels(history, line, chart->scale, out);
        buffer_putc(out, ']');
    }
    buffer_puts(out, "]}");
}

static void open_chart(const struct chart *chart, struct buffer *out) {
    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("title", chart->title, out);
    json_put_text_member("unit", chart->unit, out);
    json_put_flag_member("rate", chart->kind != LEVEL, out);
    buffer_puts(out, ",\"lines\":[");
}

/* "jvm used", "hdfs (hadoop)" */
static char *make_label(const char *key, const char *last_word) {
    CLEANUP_FREE char *caption = key_caption(key);
    return xasprintf("%s%s%s", caption, *caption && *last_word ? " " : "", last_word);
}

static void put_limit(const struct chart *chart, const struct report *report, struct buffer *out) {
    double request = figure_of(&report->request, chart->limit);
    json_put_text_member("limit_label", isnan(request) ? "limit" : "request", out);
    double limit = isnan(request) ? figure_of(&report->measures.gauges, chart->limit) : request;
    json_put_figure_member("limit", limit * chart->limit_scale, out);
}

/* Charts are gone through twice: without a history to gather their keys, and with one to write them. */
struct subject {
    struct report_list attempts;
    struct series_map counters, gauges; /* what any of them had */
    struct text_list keys;
    const struct history *history;
};

struct choice {
    struct chosen {
        const struct series *series;
        const char *label;
    } items[CHART_LINES_MAX + 1];
    size_t count;
    int64_t left_out;
};

/* Past the limit, the smallest series makes way. */
static void choose(struct choice *choice, const struct series *series, const char *label) {
    choice->items[choice->count++] = (struct chosen){series, label};
    if (choice->count <= CHART_LINES_MAX)
        return;
    struct chosen *smallest = choice->items;
    FOREACH (item, choice->items, choice->count)
        if (value_compare(item->series->value, smallest->series->value) <= 0)
            smallest = item;
    memmove(smallest, smallest + 1, (size_t)(choice->items + --choice->count - smallest) * sizeof(*smallest));
    choice->left_out++;
}

/* Appends nothing if the worker has none of the chart's series. */
static void put_chart(const struct chart *chart, struct subject *subject, struct buffer *out) {
    const struct series_map *map = chart->kind == LEVEL ? &subject->gauges : &subject->counters;
    struct choice choice = {0};
    FOREACH (part, chart->parts, ELEMENTSOF(chart->parts))
        FOREACH (series, map->items, part->name ? map->count : 0)
            if (key_has_name(series->key, part->name) &&
                (chart->kind != RATE_IF_ANY || value_to_double(series->value) > 0))
                choose(&choice, series, part->label);
    if (!subject->history)
        FOREACH (item, choice.items, choice.count)
            add_key(&subject->keys, item->series->key);
    if (!subject->history || choice.count == 0)
        return;
    open_chart(chart, out);
    FOREACH (item, choice.items, choice.count) {
        CLEANUP_FREE char *label = make_label(item->series->key, item->label);
        put_line(chart, item->series->key, label, &subject->attempts, subject->history, out);
    }
    buffer_putc(out, ']');
    json_put_integer_member("left_out", choice.left_out, out);
    if (chart->limit)
        put_limit(chart, group_latest(&subject->attempts), out);
    buffer_putc(out, '}');
}

static void put_own_charts(struct subject *subject, bool rate, struct buffer *out) {
    static const char *const units[2][2] = {{"count", "count/s"}, {"bytes", "bytes/s"}};
    const struct series_map *map = rate ? &subject->counters : &subject->gauges;
    CLEANUP(text_list_done) struct text_list names = {0};
    FOREACH (series, map->items, map->count) {
        CLEANUP_FREE char *name = key_name(series->key);
        const char *title = text_after(name, KEY_APP_PREFIX);
        if (!title || names.count == OWN_CHARTS_MAX || text_list_contains(&names, name))
            continue;
        text_list_add(&names, name);
        bool bytes = text_ends_with(name, "_bytes") || text_ends_with(name, "_bytes_total");
        put_chart(&(struct chart){title, units[bytes][rate], 1, rate ? RATE : LEVEL, {{name, ""}}}, subject,
                  out);
    }
}

static void put_charts(struct subject *subject, struct buffer *out) {
    FOREACH (chart, charts, ELEMENTSOF(charts))
        put_chart(chart, subject, out);
    put_own_charts(subject, true, out);
    put_own_charts(subject, false, out);
}

static struct report_list last_attempts(const struct report_list *attempts) {
    size_t count = MIN(attempts->count, ATTEMPTS_MAX);
    return (struct report_list){attempts->items + attempts->count - count, count};
}

void html_put_worker_charts(const struct report_list *attempts, struct chart_source *source,
                            struct buffer *out) {
    assert(attempts && source && out);
    struct subject subject = {last_attempts(attempts)};
    FOREACH (report, subject.attempts.items, subject.attempts.count) {
        series_map_merge(&subject.counters, &(*report)->measures.counters, series_map_raise);
        series_map_merge(&subject.gauges, &(*report)->measures.gauges, series_map_raise);
    }
    buffer_puts(out, ",\"charts\":[");
    put_charts(&subject, out);
    if (subject.keys.count > 0) {
        subject.history = source->load(source, attempts->items[0]->worker, &subject.keys);
        put_charts(&subject, out);
    }
    buffer_putc(out, ']');
    text_list_done(&subject.keys);
    series_map_done(&subject.counters);
    series_map_done(&subject.gauges);
}

void html_put_run_charts(const struct report_list *const *workers, size_t count, struct chart_source *source,
                         struct buffer *out) {
    assert(source && out);
    buffer_puts(out, ",\"charts\":[");
    FOREACH (chart, charts, RUN_CHARTS) {
        open_chart(chart, out);
        for (size_t i = 0; i < count; i++) {
            struct report_list attempts = last_attempts(workers[i]);
            const char *worker = attempts.items[0]->worker;
            const struct series_map *gauges = &group_latest(&attempts)->measures.gauges;
            bool lacks_first = chart->kind == LEVEL && !series_map_get(gauges, chart->parts[0].name);
            CLEANUP(text_list_done) struct text_list keys = {0};
            add_key(&keys, chart->parts[lacks_first].name);
            put_line(chart, keys.items[0], worker, &attempts, source->load(source, worker, &keys), out);
        }
        buffer_puts(out, "]}");
    }
    buffer_putc(out, ']');
}
