#include "core/format/blocks.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/model/catalog.h"
#include "core/model/key.h"
#include "core/model/resource_spec.h"

#define TITLE_WIDTH 9
#define BRIEF_ROWS_MAX 8

enum part_flags {
    FULL_ONLY = 1 << 0,
    UNLESS_ZERO = 1 << 1, /* in the brief form */
};

/* A subject has a row for each set of labels, and a row has a part for each series: "read 4.00 MiB". */
static const struct subject {
    const char *title;
    struct part {
        const char *name;
        enum series_kind kind;
        const char *before, *after;
        unsigned flags;
    } parts[10];
} subjects[] = {
    {"CPU",
     {{"cpu_ns", SERIES_COUNTER, "", ""},
      {"cpu_user_ns", SERIES_COUNTER, "user ", ""},
      {"cpu_system_ns", SERIES_COUNTER, "system ", ""}}},
    {"Memory",
     {{"rss_peak_bytes", SERIES_PEAK, "peak RSS ", ""},
      {"pss_peak_bytes", SERIES_PEAK, "peak PSS ", ""},
      {"cgroup_peak_bytes", SERIES_PEAK, "cgroup peak ", ""},
      {"process_rss_peak_bytes", SERIES_PEAK, "largest process ", "", FULL_ONLY},
      {"heap_peak_bytes", SERIES_PEAK, "peak heap ", "", FULL_ONLY},
      {"oom_kills", SERIES_COUNTER, "OOM kills ", "", UNLESS_ZERO}}},
    {"Sample",
     {{"rss_bytes", SERIES_GAUGE, "RSS ", "", FULL_ONLY},
      {"pss_bytes", SERIES_GAUGE, "PSS ", "", FULL_ONLY},
      {"virtual_bytes", SERIES_GAUGE, "virtual ", "", FULL_ONLY},
      {"processes", SERIES_GAUGE, "processes ", "", FULL_ONLY},
      {"threads", SERIES_GAUGE, "threads ", "", FULL_ONLY},
      {"rss_growth_bytes_per_second", SERIES_GAUGE, "steady growth ", "", FULL_ONLY}}},
    {"Heap",
     {{"heap_used_peak_bytes", SERIES_PEAK, "peak ", ""},
      {"heap_used_bytes", SERIES_GAUGE, "used ", "", FULL_ONLY},
      {"heap_committed_bytes", SERIES_GAUGE, "committed ", "", FULL_ONLY},
      {"heap_max_bytes", SERIES_GAUGE, "limit ", ""}}},
    {"GC", {{"gc_pause_ns", SERIES_COUNTER, "", " paused"}, {"gc_pauses", SERIES_COUNTER, "pauses ", ""}}},
    {"Stalls", {{"stall_ns", SERIES_COUNTER, "", "", UNLESS_ZERO}}},
    {"I/O",
     {{"io_read_bytes", SERIES_COUNTER, "read ", ""},
      {"io_write_bytes", SERIES_COUNTER, "wrote ", ""},
      {"io_read_ops", SERIES_COUNTER, "reads ", "", FULL_ONLY},
      {"io_write_ops", SERIES_COUNTER, "writes ", "", FULL_ONLY}}},
    {"Disk",
     {{"disk_read_bytes", SERIES_COUNTER, "read ", "", UNLESS_ZERO},
      {"disk_write_bytes", SERIES_COUNTER, "wrote ", "", UNLESS_ZERO}}},
    {"Files",
     {{"fs_read_bytes", SERIES_COUNTER, "read ", "", UNLESS_ZERO},
      {"fs_write_bytes", SERIES_COUNTER, "wrote ", "", UNLESS_ZERO},
      {"fs_read_ops", SERIES_COUNTER, "reads ", "", FULL_ONLY},
      {"fs_large_read_ops", SERIES_COUNTER, "large reads ", "", FULL_ONLY},
      {"fs_write_ops", SERIES_COUNTER, "writes ", "", FULL_ONLY}}},
    {"Agent",
     {{"agent_cpu_ns", SERIES_COUNTER, "CPU ", "", FULL_ONLY},
      {"agent_rss_peak_bytes", SERIES_PEAK, "peak RSS ", "", FULL_ONLY},
      {"agent_overruns", SERIES_COUNTER, "late samples ", "", FULL_ONLY},
      {"agent_push_failures", SERIES_COUNTER, "failed pushes ", "", FULL_ONLY},
      {"agent_dropped_reports", SERIES_COUNTER, "dropped reports ", "", UNLESS_ZERO}}},
};

/* A cache has one row, whatever its tiers and levels. */
static const struct subject cache_subject = {
    "Cache",
    {{"cache_size_bytes", SERIES_GAUGE, "size ", ""},
     {"cache_saved_ns", SERIES_COUNTER, "saved ", ""},
     {"cache_missed_ns", SERIES_COUNTER, "missed ", ""},
     {"cache_evicted_hits", SERIES_COUNTER, "misses after eviction ", "", FULL_ONLY},
     {"cache_writes", SERIES_COUNTER, "writes ", "", FULL_ONLY},
     {"cache_evictions", SERIES_COUNTER, "evictions ", "", FULL_ONLY},
     {"cache_spill_read_ns", SERIES_COUNTER, "spill reads ", "", FULL_ONLY},
     {"cache_spill_write_ns", SERIES_COUNTER, "spill writes ", "", FULL_ONLY}},
};

void blocks_write_line(struct buffer *out, const char *title, const char *format, ...) {
    CLEANUP_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(out, "  %-*s%s\n", TITLE_WIDTH, title,
                  text_make_printable(xcheck(length < 0 ? NULL : text)));
}

void blocks_write_value(const char *key, struct value value, struct buffer *out) {
    CLEANUP_FREE char *name = xstrndup(key, strcspn(key, "{"));
    double amount = value_to_double(value);
    if (text_ends_with(name, "_total"))
        name[strlen(name) - strlen("_total")] = '\0';
    if (text_ends_with(name, "_ns"))
        buffer_puts(out, units_duration(amount).text);
    else if (text_ends_with(name, "_seconds") && fabs(amount) < 1e9) /* larger ones are dates */
        buffer_puts(out, units_duration(amount * NS_PER_S).text);
    else if (text_ends_with(name, "_bytes"))
        buffer_puts(out, units_bytes(amount).text);
    else if (text_ends_with(name, "_bytes_per_second"))
        buffer_printf(out, "%s/s", units_bytes(amount).text);
    else if (value.fractional && (fabs(amount) < 1e4 || fabs(amount) > 1e15))
        buffer_printf(out, "%.4g", amount);
    else
        buffer_puts(out, units_count(value_to_integer(value)).text);
}

const char *blocks_mark(const struct measures *measures, const char *key) {
    return figure_note(&measures->approximate, key) ? "~" : "";
}

static const struct series_map *map_of(const struct measures *measures, enum series_kind kind) {
    return kind == SERIES_COUNTER ? &measures->counters
           : kind == SERIES_GAUGE ? &measures->gauges
                                  : &measures->peaks;
}

/* "jvm", "hdfs (hadoop)", or "" without labels. */
static char *row_name(const char *key) {
    CLEANUP(key_done) struct key parsed = {0};
    struct buffer name = {0};
    key_parse(key, &parsed, NULL);
    FOREACH (label, parsed.labels.items, parsed.labels.count)
        buffer_printf(&name, name.length > 0 ? " (%s)" : "%s", label->value);
    return buffer_take(&name);
}

static void add_to_row(struct text_map *rows, const char *row, const char *text) {
    const char *earlier = text_map_get(rows, row);
    CLEANUP_FREE char *joined = xasprintf("%s%s%s", earlier ?: "", earlier ? ", " : "", text);
    text_map_set(rows, row, joined);
}

static void add_part(struct text_map *rows, const char *row, const struct part *part, const char *mark,
                     struct value value, enum block_detail detail) {
    bool dull = part->flags & FULL_ONLY || (part->flags & UNLESS_ZERO && value_to_double(value) == 0);
    if (detail == BLOCKS_BRIEF && dull)
        return;
    CLEANUP(buffer_done) struct buffer text = {0};
    buffer_printf(&text, "%s%s", part->before, mark);
    blocks_write_value(part->name, value, &text);
    buffer_puts(&text, part->after);
    add_to_row(rows, row, text.data);
}

static void write_rows(const char *title, const struct text_map *rows, enum block_detail detail,
                       struct buffer *out) {
    size_t shown = detail == BLOCKS_BRIEF ? MIN(rows->count, BRIEF_ROWS_MAX) : rows->count;
    FOREACH (row, rows->items, shown)
        blocks_write_line(out, row == rows->items ? title : "", "%s%s%s", row->key, *row->key ? ": " : "",
                          row->value);
    if (shown < rows->count)
        blocks_write_line(out, "", "and %zu more, which `proctally dump` lists", rows->count - shown);
}

static void write_subject(const struct subject *subject, const char *title, const struct measures *measures,
                          enum block_detail detail, struct buffer *out) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    for (const struct part *part = subject->parts; part->name; part++) {
        const struct series_map *map = map_of(measures, part->kind);
        FOREACH (series, map->items, map->count) {
            if (!key_has_name(series->key, part->name))
                continue;
            CLEANUP_FREE char *row = row_name(series->key);
            add_part(&rows, row, part, blocks_mark(measures, series->key), series->value, detail);
        }
    }
    write_rows(title, &rows, detail, out);
}

static void write_cores(const struct measures *measures, double mean, struct buffer *out) {
    CLEANUP(buffer_done) struct buffer text = {0};
    const struct summary *summary = MAP_FIND(&measures->summaries, "cpu_cores");
    double p95;
    if (!isnan(mean))
        buffer_printf(&text, "%s%.2f on average", blocks_mark(measures, "cpu_ns"), mean);
    if (summary && sketch_quantile(&summary->sketch, 0.95, &p95))
        buffer_printf(&text, text.length > 0 ? ", p95 %.2f" : "p95 %.2f a worker", p95);
    if (text.length > 0)
        blocks_write_line(out, "Cores", "%s", text.data);
}

static void sum_by_cache(const struct series_map *map, const char *name, struct series_map *sums) {
    FOREACH (series, map->items, map->count) {
        if (key_has_name(series->key, name)) {
            CLEANUP_FREE char *cache = key_label(series->key, "cache");
            series_map_add(sums, cache ?: "", series->value);
        }
    }
}

static void write_caches(const struct measures *measures, enum block_detail detail, struct buffer *out) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    CLEANUP(series_map_done) struct series_map hits = {0}, lookups = {0};
    sum_by_cache(&measures->counters, "cache_hits", &hits);
    sum_by_cache(&measures->counters, "cache_hits", &lookups);
    sum_by_cache(&measures->counters, "cache_misses", &lookups);
    FOREACH (cache, lookups.items, lookups.count) {
        const struct value *hit = series_map_get(&hits, cache->key);
        int64_t all = value_to_integer(cache->value), good = hit ? value_to_integer(*hit) : 0;
        CLEANUP_FREE char *text =
            all <= 0 ? xstrdup("no lookups")
                     : xasprintf("hit rate %.1f%% (%s of %s)", 100 * (double)good / (double)all,
                                 units_count(good).text, units_count(all).text);
        add_to_row(&rows, cache->key, text);
    }
    for (const struct part *part = cache_subject.parts; part->name; part++) {
        CLEANUP(series_map_done) struct series_map sums = {0};
        sum_by_cache(map_of(measures, part->kind), part->name, &sums);
        FOREACH (cache, sums.items, sums.count)
            add_part(&rows, cache->key, part, blocks_mark(measures, part->name), cache->value, detail);
    }
    write_rows(cache_subject.title, &rows, detail, out);
}

static bool subject_shows(const struct subject *subject, const char *key, enum series_kind kind) {
    for (const struct part *part = subject->parts; part->name; part++)
        if (part->kind == kind && key_has_name(key, part->name))
            return true;
    return false;
}

static bool is_shown(const char *key, enum series_kind kind) {
    FOREACH (subject, subjects, ELEMENTSOF(subjects))
        if (subject_shows(subject, key, kind))
            return true;
    return subject_shows(&cache_subject, key, kind) || key_has_name(key, "cache_hits") ||
           key_has_name(key, "cache_misses") || text_equal(key, "cpu_cores");
}

/* A worker's own series, and any that a newer agent sends. */
static void write_others(const struct measures *measures, struct buffer *out) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    for (enum series_kind kind = SERIES_COUNTER; kind < SERIES_SUMMARY; kind++) {
        FOREACH (series, map_of(measures, kind)->items, map_of(measures, kind)->count) {
            if (is_shown(series->key, kind))
                continue;
            buffer_truncate(&text, 0);
            buffer_puts(&text, blocks_mark(measures, series->key));
            blocks_write_value(series->key, series->value, &text);
            add_to_row(&rows, series->key, text.data);
        }
    }
    FOREACH (summary, measures->summaries.items, measures->summaries.count) {
        if (is_shown(summary->key, SERIES_SUMMARY))
            continue;
        buffer_truncate(&text, 0);
        buffer_printf(&text, "count %s, sum ", units_count(summary->sketch.total).text);
        blocks_write_value(summary->key, value_real(summary->sketch.sum), &text);
        FOREACH (quantile, sketch_quantiles, SKETCH_QUANTILES) {
            struct value value = value_real(0);
            if (sketch_quantile(&summary->sketch, quantile->rank, &value.real)) {
                buffer_printf(&text, ", p%.0f ", quantile->rank * 100);
                blocks_write_value(summary->key, value, &text);
            }
        }
        add_to_row(&rows, summary->key, text.data);
    }
    write_rows("Series", &rows, BLOCKS_FULL, out);
}

/* Names that share a reason share a row. */
static void write_reasons(const char *title, const char *mark, const struct text_map *reasons,
                          enum block_detail detail, struct buffer *out) {
    CLEANUP(text_map_done) struct text_map names = {0}, rows = {0};
    CLEANUP(series_map_done) struct series_map counts = {0};
    FOREACH (entry, reasons->items, reasons->count) {
        series_map_add(&counts, entry->value, value_integer(1));
        if (figure_of(&counts, entry->value) <= 3)
            add_to_row(&names, entry->value, entry->key);
    }
    FOREACH (entry, names.items, names.count) {
        double more = figure_of(&counts, entry->key) - 3;
        CLEANUP_FREE char *row = more > 0 ? xasprintf("%s%s and %.0f more", mark, entry->value, more)
                                          : xasprintf("%s%s", mark, entry->value);
        text_map_set(&rows, row, entry->key);
    }
    write_rows(title, &rows, detail, out);
}

static void write_request(const struct report *report, struct buffer *out) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    FOREACH (entry, report->request.items, report->request.count) {
        CLEANUP_FREE char *text =
            xasprintf("%s %s", text_after(entry->key, "host:") ?: entry->key,
                      resource_quantity(entry->key, value_to_integer(entry->value)).text);
        add_to_row(&rows, "", text);
    }
    write_rows("Request", &rows, BLOCKS_FULL, out);
}

/* `report` is NULL for totals. */
static void write_blocks(const struct measures *measures, const struct report *report,
                         enum block_detail detail, struct buffer *out) {
    const char *sampled = !report || report->state == REPORT_RUNNING ? "Now" : "Last";
    FOREACH (subject, subjects, ELEMENTSOF(subjects)) {
        write_subject(subject, text_equal(subject->title, "Sample") ? sampled : subject->title, measures,
                      detail, out);
        if (subject == subjects)
            write_cores(measures, report ? figure_mean_cores(report) : NAN, out);
    }
    write_caches(measures, detail, out);
    if (detail == BLOCKS_FULL)
        write_others(measures, out);
    if (report)
        write_request(report, out);
    write_reasons("Approx.", "~", &measures->approximate, detail, out);
    write_reasons("Absent", "", &measures->unavailable, detail, out);
}

void blocks_write_report(const struct report *report, enum block_detail detail, struct buffer *out) {
    write_blocks(&report->measures, report, detail, out);
}

void blocks_write_totals(const struct measures *totals, struct buffer *out) {
    write_blocks(totals, NULL, BLOCKS_FULL, out);
}
