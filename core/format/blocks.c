#include "core/format/blocks.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/blocks_layout.h"
#include "core/model/key.h"
#include "core/model/resource_spec.h"

#define TITLE_WIDTH 9
#define BRIEF_ROWS_MAX 8
#define SHORT_SHARE 0.1
#define SHORT_NS 1e8
#define NAMES_MAX 3 /* before one reason */

struct sheet {
    const struct measures *measures;
    enum block_detail detail;
    double elapsed_ns;
    struct text_map cited; /* the entries of `approximate` whose figures are on the sheet */
    struct buffer *out;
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

/* The native heap repeats the RSS, near enough. */
static bool is_dull(const struct sheet *sheet, const struct part *part, const char *key, double amount) {
    if (sheet->detail == BLOCKS_FULL)
        return part->flags & NEVER_ZERO && amount == 0;
    return part->flags & FULL_ONLY || (part->flags & UNLESS_ZERO && amount == 0) ||
           (part->flags & UNLESS_SHORT && amount < fmax(sheet->elapsed_ns * SHORT_SHARE, SHORT_NS)) ||
           text_ends_with(key, "{runtime=\"native\"}");
}

static void add_part(struct sheet *sheet, struct text_map *rows, const char *row, const struct part *part,
                     const char *key, struct value value) {
    if (is_dull(sheet, part, key, value_to_double(value)))
        return;
    const char *reason = figure_note(&sheet->measures->approximate, key);
    if (reason)
        text_map_set(&sheet->cited, part->name, reason);
    CLEANUP(buffer_done) struct buffer text = {0};
    buffer_printf(&text, "%s%s", part->before, reason ? "~" : "");
    blocks_write_value(part->name, value, &text);
    buffer_puts(&text, part->after);
    add_to_row(rows, row, text.data);
}

/* `all` counts the rows that the caller has left out too. */
static void write_some_rows(const struct sheet *sheet, const char *title, const struct text_map *rows,
                            size_t all) {
    struct buffer *out = sheet->out;
    size_t shown = sheet->detail == BLOCKS_BRIEF ? MIN(rows->count, BRIEF_ROWS_MAX) : rows->count;
    FOREACH (row, rows->items, shown)
        blocks_write_line(out, row == rows->items ? title : "", "%s%s%s", row->key, *row->key ? ": " : "",
                          row->value);
    if (shown < all)
        blocks_write_line(out, "", "and %zu more, which `proctally dump` lists", all - shown);
}

static void write_rows(const struct sheet *sheet, const char *title, const struct text_map *rows) {
    write_some_rows(sheet, title, rows, rows->count);
}

static void keep_heaviest(struct text_map *rows, const struct series_map *weights) {
    CLEANUP(text_map_done) struct text_map all = TAKE_VALUE(*rows, (struct text_map){0});
    while (rows->count < MIN(all.count, BRIEF_ROWS_MAX)) {
        const struct text_entry *heaviest = all.items;
        FOREACH (row, all.items, all.count)
            if (text_map_get(rows, heaviest->key) ||
                (!text_map_get(rows, row->key) &&
                 figure_of(weights, row->key) > figure_of(weights, heaviest->key)))
                heaviest = row;
        text_map_set(rows, heaviest->key, heaviest->value);
    }
}

static void write_subject(struct sheet *sheet, const struct subject *subject, const char *title) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    CLEANUP(series_map_done) struct series_map weights = {0};
    for (const struct part *part = subject->parts; part->name; part++) {
        const struct series_map *map = map_of(sheet->measures, part->kind);
        FOREACH (series, map->items, map->count) {
            if (!key_has_name(series->key, part->name))
                continue;
            CLEANUP_FREE char *row = row_name(series->key);
            add_part(sheet, &rows, row, part, series->key, series->value);
            series_map_add(&weights, row, series->value);
        }
    }
    size_t all = rows.count;
    if (sheet->detail == BLOCKS_BRIEF)
        keep_heaviest(&rows, &weights);
    write_some_rows(sheet, title, &rows, all);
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

static void write_caches(struct sheet *sheet) {
    const struct measures *measures = sheet->measures;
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
    for (const struct part *part = layout_cache.parts; part->name; part++) {
        CLEANUP(series_map_done) struct series_map sums = {0};
        sum_by_cache(map_of(measures, part->kind), part->name, &sums);
        FOREACH (cache, sums.items, sums.count)
            add_part(sheet, &rows, cache->key, part, part->name, cache->value);
    }
    write_rows(sheet, layout_cache.title, &rows);
}

static bool is_shown(const char *key, enum series_kind kind) {
    const struct part *part = layout_find(key);
    if (part)
        return part->kind == kind;
    return key_has_name(key, "cache_hits") || key_has_name(key, "cache_misses") ||
           text_equal(key, "cpu_cores");
}

/* A worker's own series, and any that a newer agent sends. */
static void write_others(const struct sheet *sheet) {
    const struct measures *measures = sheet->measures;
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
    write_rows(sheet, "Series", &rows);
}

/* Names that share a reason share a row. */
static void write_reasons(const struct sheet *sheet, const char *title, const char *mark,
                          const struct text_map *reasons) {
    CLEANUP(text_map_done) struct text_map names = {0}, rows = {0};
    CLEANUP(series_map_done) struct series_map counts = {0};
    FOREACH (entry, reasons->items, reasons->count) {
        series_map_add(&counts, entry->value, value_integer(1));
        if (figure_of(&counts, entry->value) <= NAMES_MAX)
            add_to_row(&names, entry->value, entry->key);
    }
    FOREACH (entry, names.items, names.count) {
        double more = figure_of(&counts, entry->key) - NAMES_MAX;
        CLEANUP_FREE char *row = more > 0 ? xasprintf("%s%s and %.0f more", mark, entry->value, more)
                                          : xasprintf("%s%s", mark, entry->value);
        text_map_set(&rows, row, entry->key);
    }
    write_rows(sheet, title, &rows);
}

static void write_request(const struct sheet *sheet, const struct series_map *request) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    FOREACH (entry, request->items, request->count) {
        CLEANUP_FREE char *text =
            xasprintf("%s %s", text_after(entry->key, "host:") ?: entry->key,
                      resource_quantity(entry->key, value_to_integer(entry->value)).text);
        add_to_row(&rows, "", text);
    }
    write_rows(sheet, "Request", &rows);
}

/* The brief form would not have shown some of these had they been measured. */
static void write_absent(const struct sheet *sheet) {
    CLEANUP(text_map_done) struct text_map absent = {0};
    FOREACH (entry, sheet->measures->unavailable.items, sheet->measures->unavailable.count) {
        const struct part *part = layout_find(entry->key);
        if (sheet->detail == BLOCKS_FULL || !part || !(part->flags & (UNLESS_ZERO | UNLESS_SHORT)))
            text_map_set(&absent, entry->key, entry->value);
    }
    write_reasons(sheet, "Absent", "", &absent);
}

static void write_sheet(struct sheet *sheet, const char *gauges_title, double mean_cores,
                        const struct series_map *request) {
    bool full = sheet->detail == BLOCKS_FULL;
    for (const struct subject *subject = layout_subjects; subject->title; subject++) {
        write_subject(sheet, subject, *subject->title ? subject->title : gauges_title);
        if (subject == layout_subjects)
            write_cores(sheet->measures, mean_cores, sheet->out);
    }
    write_caches(sheet);
    if (full)
        write_others(sheet);
    write_request(sheet, request);
    write_reasons(sheet, "Approx.", "~", full ? &sheet->measures->approximate : &sheet->cited);
    write_absent(sheet);
    text_map_done(&sheet->cited);
}

void blocks_write_report(const struct report *report, enum block_detail detail, struct buffer *out) {
    struct sheet sheet = {&report->measures, detail, figure_elapsed_ms(report) * NS_PER_MS, .out = out};
    write_sheet(&sheet, report->state == REPORT_RUNNING ? "Now" : "Last", figure_mean_cores(report),
                &report->request);
}

void blocks_write_totals(const struct measures *totals, struct buffer *out) {
    write_sheet(&(struct sheet){totals, BLOCKS_FULL, .out = out}, "Now", NAN, &(struct series_map){0});
}
