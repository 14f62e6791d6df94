#include "core/format/html/charts.h"

#include <assert.h>

#include "core/analysis/gpus.h"
#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/model/key.h"
#include "core/query/history_figures.h"
#include "core/resource/spec.h"

#define OWN_CHARTS_MAX 12

struct chart {
    enum chart_place place;
    const char *title, *unit;
    enum {
        LEVEL,       /* of gauges */
        RATE,        /* of counters, a second */
        RATE_IF_ANY, /* likewise, but a counter that never moved has no line */
    } kind;
    struct chart_part {
        const char *name, *label; /* the name of some series, or a whole key */
    } parts[4];
    const char *limit; /* an entry of the request, or a gauge */
    bool stacked;      /* the parts add up to a whole */
    bool has_memory;   /* it has the line of the worker's measure of memory too */
};

#define KIND(name) \
    { "memory_bytes{kind=\"" name "\"}", "" }

// clang-format off
static const struct chart charts[] = {
    {PLACE_TOP, "Memory", "bytes", LEVEL, .limit = RESOURCE_MEMORY, .has_memory = true},
    {PLACE_TOP, "CPU", "cores", RATE, {{"cpu_ns", "total"}, {"cpu_system_ns", "system"}}, RESOURCE_CPU},
    {PLACE_TOP, "Time by state", "share", RATE_IF_ANY, {{WALL_SERIES, ""}}, .stacked = true},
    {PLACE_MEMORY, "Memory by kind", "bytes", LEVEL,
     {KIND("anonymous"), KIND("shared"), KIND("hugetlb"), KIND("swap")}, RESOURCE_MEMORY, true, true},
    {PLACE_IO, "Reads by scheme", "bytes/s", RATE_IF_ANY, {{"fs_read_bytes", ""}}},
    {PLACE_IO, "Writes by scheme", "bytes/s", RATE_IF_ANY, {{"fs_write_bytes", ""}}},
    {PLACE_GPU, "GPU busy", "share", RATE, {{"gpu_busy_ns", ""}}},
    {PLACE_GPU, "GPU memory", "bytes", LEVEL, {{"gpu_memory_bytes", ""}}, RESOURCE_GPU_MEMORY},
    {PLACE_MORE, "Heap", "bytes", LEVEL,
     {{"heap_used_bytes", "used"}, {"heap_committed_bytes", "committed"}}, "heap_max_bytes"},
    {PLACE_MORE, "GC pauses", "share", RATE, {{"gc_pause_ns", ""}}},
    {PLACE_MORE, "I/O", "bytes/s", RATE, {{"io_read_bytes", "read"}, {"io_write_bytes", "written"}}},
    {PLACE_MORE, "Disk", "bytes/s", RATE_IF_ANY,
     {{"disk_read_bytes", "read"}, {"disk_write_bytes", "written"}}},
    {PLACE_MORE, "Time in calls by scheme", "share", RATE_IF_ANY,
     {{"fs_read_ns", "read"}, {"fs_write_ns", "write"}, {"fs_metadata_ns", "metadata"}}},
    {PLACE_MORE, "Resident memory", "bytes", LEVEL, {{"rss_bytes", "RSS"}, {"pss_bytes", "PSS"}}},
    {PLACE_MORE, "Stalls", "share", RATE_IF_ANY, {{"stall_ns", ""}}},
    {PLACE_MORE, "Cache lookups", "count/s", RATE, {{"cache_hits", "hits"}, {"cache_misses", "misses"}}},
};
// clang-format on

static const struct chart *const memory_chart = &charts[0], *const cpu_chart = &charts[1];

/* Charts are gone through twice: without a history to gather their keys, and with one to write them. */
struct subject {
    const struct view_row *worker;
    struct chart_resolution resolution;
    struct series_map counters, gauges; /* what any attempt had */
    struct text_list keys;
    const struct history *history;
};

static void add_key(struct text_list *keys, const char *key) {
    const char *const wanted[] = {key, history_peak_key(key)};
    FOREACH (each, wanted, ELEMENTSOF(wanted))
        if (*each && !text_list_contains(keys, *each))
            text_list_add(keys, *each);
}

static void put_line(const struct chart *chart, const struct subject *subject, const char *key,
                     const char *label, bool stacked, struct buffer *out) {
    bool of_time = text_equal(chart->unit, "cores") || text_equal(chart->unit, "share");
    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("label", label, out);
    chart_put_stretches(&(struct chart_line){subject->worker, key, chart->kind != LEVEL, of_time ? 1e-9 : 1},
                        subject->history, subject->resolution, out);
    json_put_flag_member("stacked", stacked, out);
    buffer_putc(out, '}');
}

static void open_chart(const struct chart *chart, struct buffer *out) {
    static const char *const places[] = {[PLACE_TOP] = "top",
                                         [PLACE_MEMORY] = "memory",
                                         [PLACE_IO] = "io",
                                         [PLACE_GPU] = "gpu",
                                         [PLACE_MORE] = "more"};
    json_put_comma(out);
    buffer_putc(out, '{');
    json_put_text_member("title", chart->title, out);
    json_put_text_member("place", places[chart->place], out);
    json_put_text_member("unit", chart->unit, out);
    json_put_flag_member("rate", chart->kind != LEVEL, out);
    buffer_puts(out, ",\"lines\":[");
}

/* "jvm used", "hdfs (hadoop)" */
static char *make_label(const char *key, const char *last_word) {
    CLEANUP_FREE char *caption = key_caption(key);
    return xasprintf("%s%s%s%s", text_after(key, "gpu_") ? "GPU " : "", caption,
                     *caption && *last_word ? " " : "", last_word);
}

static void put_limit(const struct chart *chart, const struct report *report, struct buffer *out) {
    double request = figure_of(&report->request, chart->limit);
    json_put_text_member("limit_label", isnan(request) ? "limit" : "request", out);
    double limit = isnan(request) ? figure_of(&report->measures.gauges, chart->limit) : request;
    json_put_figure_member("limit", chart == cpu_chart ? limit / 1000 : limit, out);
}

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

/* The worker's measure of memory has a chart of its own, so it is no part of another. */
static void choose_parts(const struct chart *chart, const struct subject *subject, struct choice *ret) {
    const struct series_map *map = chart->kind == LEVEL ? &subject->gauges : &subject->counters;
    const char *memory = view_row_memory_gauge(subject->worker);
    FOREACH (part, chart->parts, ELEMENTSOF(chart->parts))
        FOREACH (series, map->items, part->name && !text_equal(part->name, memory) ? map->count : 0)
            if ((text_equal(series->key, part->name) || key_has_name(series->key, part->name)) &&
                (chart->kind != RATE_IF_ANY || value_to_double(series->value) > 0))
                choose(ret, series, part->label);
}

/* Appends nothing if the worker has none of the chart's series. */
static void put_chart(const struct chart *chart, struct subject *subject, struct buffer *out) {
    const struct view_row *worker = subject->worker;
    const char *memory = view_row_memory_gauge(worker);
    struct choice choice = {0};
    choose_parts(chart, subject, &choice);
    bool knows_memory = !isnan(worker->memory.bytes) || series_map_get(&subject->gauges, memory);
    if (chart == memory_chart ? !knows_memory : choice.count == 0)
        return;
    if (!subject->history) {
        FOREACH (item, choice.items, choice.count)
            add_key(&subject->keys, item->series->key);
        if (chart->has_memory)
            add_key(&subject->keys, memory);
        return;
    }
    open_chart(chart, out);
    FOREACH (item, choice.items, choice.count) {
        CLEANUP_FREE char *label = make_label(item->series->key, item->label);
        put_line(chart, subject, item->series->key, label, chart->stacked, out);
    }
    if (chart->has_memory)
        put_line(chart, subject, memory, memory_basis_name(worker->memory.basis), false, out);
    buffer_putc(out, ']');
    json_put_text_member("worker", worker->latest->worker, out);
    json_put_integer_member("left_out", choice.left_out, out);
    if (chart->limit)
        put_limit(chart, chart->has_memory ? view_row_peak_attempt(worker) : worker->latest, out);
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
        put_chart(&(struct chart){PLACE_MORE, title, units[bytes][rate], rate ? RATE : LEVEL, {{name, ""}}},
                  subject, out);
    }
}

static void put_charts(struct subject *subject, enum chart_place place, struct buffer *out) {
    FOREACH (chart, charts, ELEMENTSOF(charts))
        if (place == PLACE_ANY || place == chart->place)
            put_chart(chart, subject, out);
    if (place == PLACE_ANY || place == PLACE_MORE) {
        put_own_charts(subject, true, out);
        put_own_charts(subject, false, out);
    }
}

void html_put_worker_charts(const struct view_row *worker, enum chart_place place,
                            struct chart_source *source, struct chart_resolution resolution,
                            struct buffer *out) {
    assert(worker && source && out);
    struct subject subject = {worker, resolution};
    CLEANUP(report_view_done) struct report_list attempts = {0};
    chart_attempts(worker, &attempts);
    FOREACH (report, attempts.items, attempts.count) {
        series_map_merge(&subject.counters, &(*report)->measures.counters, series_map_raise);
        series_map_merge(&subject.gauges, &(*report)->measures.gauges, series_map_raise);
    }
    put_charts(&subject, place, out);
    if (subject.keys.count > 0) {
        subject.history = source->load(source, worker->latest->worker, &subject.keys);
        put_charts(&subject, place, out);
    }
    text_list_done(&subject.keys);
    series_map_done(&subject.counters);
    series_map_done(&subject.gauges);
}

/* A request is drawn only if it is that of every line. */
static bool share_request(const struct row_choice *workers, const char *entry) {
    double first = figure_of(&workers->items[0]->latest->request, entry);
    FOREACH (worker, workers->items, workers->count)
        if (figure_of(&(*worker)->latest->request, entry) != first)
            return false;
    return true;
}

void html_put_run_chart(const struct row_choice *workers, enum row_figure figure, const char *caption,
                        struct chart_source *source, struct chart_resolution resolution, struct buffer *out) {
    assert(workers && source && out);
    if (workers->count == 0)
        return;
    const struct chart *chart = figure == ROW_CPU_NS ? cpu_chart : memory_chart;
    open_chart(chart, out);
    FOREACH (worker, workers->items, workers->count) {
        const char *name = (*worker)->latest->worker;
        const char *key = chart == cpu_chart ? "cpu_ns" : view_row_memory_gauge(*worker);
        CLEANUP(text_list_done) struct text_list keys = {0};
        add_key(&keys, key);
        struct subject subject = {*worker, resolution, .history = source->load(source, name, &keys)};
        put_line(chart, &subject, key, name, false, out);
    }
    buffer_putc(out, ']');
    json_put_text_member("caption", caption, out);
    if (share_request(workers, chart->limit))
        put_limit(chart, workers->items[0]->latest, out);
    buffer_putc(out, '}');
}
