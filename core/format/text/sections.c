#include "core/format/text/sections.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/time_shares.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/text/names.h"
#include "core/format/text/quantity.h"
#include "core/format/text/section_subjects.h"
#include "core/model/catalog.h"
#include "core/model/key.h"
#include "core/resource/spec.h"

#define BRIEF_ROWS_MAX 3
#define NAMES_MAX 3 /* before one reason */

struct writer {
    const struct measures *measures;
    enum section_detail detail;
    struct section_list *sections;
    const struct report_list *run;  /* for totals: the attempts behind them */
    const struct memory_peak *peak; /* for one attempt */
};

static void add_to_row(struct text_map *rows, const char *row, const char *text) {
    const char *earlier = text_map_get(rows, row);
    CLEANUP_FREE char *joined = xasprintf("%s%s%s", earlier ?: "", earlier ? ", " : "", text);
    text_map_set(rows, row, joined);
}

/* The native heap repeats the RSS, near enough. */
static bool is_dull(const struct writer *writer, const struct part *part, const char *key, double amount) {
    if (writer->detail != SECTIONS_BRIEF)
        return part->flags & NEVER_ZERO && amount == 0;
    return !(part->flags & BRIEF || (part->flags & BRIEF_UNLESS_ZERO && amount != 0)) ||
           text_ends_with(key, "{runtime=\"native\"}");
}

static void add_part(const struct writer *writer, struct text_map *rows, const char *row,
                     const struct part *part, const char *key, struct value value) {
    if (is_dull(writer, part, key, value_to_double(value)))
        return;
    const char *reason = figure_note(&writer->measures->approximate, key);
    CLEANUP_FREE char *text = xasprintf("%s%s%s%s", part->before, reason ? "~" : "",
                                        quantity_show(part->name, value).text, part->after);
    add_to_row(rows, row, text);
}

static void add_line(const struct writer *writer, const char *title, const char *name, const char *text) {
    APPEND(writer->sections, (struct section_line){title, xstrdup(name), xstrdup(text)});
}

static void put_rows(const struct writer *writer, const char *title, const struct text_map *rows) {
    size_t shown = writer->detail == SECTIONS_BRIEF ? MIN(rows->count, BRIEF_ROWS_MAX) : rows->count;
    FOREACH (row, rows->items, shown)
        add_line(writer, row == rows->items ? title : "", row->key, row->value);
    if (shown < rows->count) {
        CLEANUP_FREE char *rest =
            xasprintf("and %zu more, which `proctally dump` lists", rows->count - shown);
        add_line(writer, "", "", rest);
    }
}

static void put_subject(const struct writer *writer, const struct subject *subject, const char *title) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    for (const struct part *part = subject->parts; part->name; part++) {
        const struct series_map *map = measures_map(writer->measures, part->kind);
        FOREACH (series, map->items, map->count) {
            if (!key_has_name(series->key, part->name))
                continue;
            CLEANUP_FREE char *row = key_caption(series->key);
            add_part(writer, &rows, row, part, series->key, series->value);
        }
    }
    put_rows(writer, title, &rows);
}

static void put_time(const struct writer *writer) {
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    time_shares_compute(&writer->measures->counters, NULL, &shares);
    time_shares_describe(&shares, &text);
    if (text.length > 0)
        add_line(writer, "Time", "", text.data);
}

static void put_memory_peak(const struct writer *writer) {
    if (!writer->peak || !writer->peak->program)
        return;
    CLEANUP_FREE char *text = xasprintf("the peak was at %s, when %s held the most",
                                        units_duration((double)writer->peak->at_ms * NS_PER_MS).text,
                                        name_of_peak_holder(writer->peak->program));
    add_line(writer, "", "", text);
}

static void put_cores(const struct writer *writer, double mean) {
    const struct measures *measures = writer->measures;
    CLEANUP(buffer_done) struct buffer text = {0};
    const struct summary *summary = MAP_FIND(&measures->summaries, "cpu_cores");
    double p95;
    if (!isnan(mean))
        buffer_printf(&text, "%s%.2f on average", figure_mark(measures, "cpu_ns"), mean);
    if (summary && sketch_quantile(&summary->sketch, 0.95, &p95))
        buffer_printf(&text, text.length > 0 ? ", p95 %.2f" : "p95 %.2f a worker", p95);
    if (text.length > 0)
        add_line(writer, "Cores", "", text.data);
}

static void sum_by_cache(const struct series_map *map, const char *name, struct series_map *sums) {
    FOREACH (series, map->items, map->count) {
        if (key_has_name(series->key, name)) {
            CLEANUP_FREE char *cache = key_label(series->key, "cache");
            series_map_add(sums, cache ?: "", series->value);
        }
    }
}

static void put_caches(const struct writer *writer) {
    const struct measures *measures = writer->measures;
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
    for (const struct part *part = section_cache.parts; part->name; part++) {
        CLEANUP(series_map_done) struct series_map sums = {0};
        sum_by_cache(measures_map(measures, part->kind), part->name, &sums);
        FOREACH (cache, sums.items, sums.count)
            add_part(writer, &rows, cache->key, part, part->name, cache->value);
    }
    put_rows(writer, section_cache.title, &rows);
}

static bool is_shown(const char *key, enum series_kind kind) {
    const struct part *part = section_find_part(key);
    if (part)
        return part->kind == kind;
    return key_has_name(key, "cache_hits") || key_has_name(key, "cache_misses") ||
           text_equal(key, "cpu_cores") || key_has_name(key, "wall_ns") ||
           text_equal(key, "footprint_byte_seconds") || text_equal(key, "gpu_memory_byte_seconds");
}

static char *describe_summary(const struct summary *summary) {
    struct buffer text = {0};
    buffer_printf(&text, "count %s, sum %s", units_count(summary->sketch.total).text,
                  quantity_show(summary->key, value_real(summary->sketch.sum)).text);
    FOREACH (quantile, sketch_quantiles, SKETCH_QUANTILES) {
        double value;
        if (sketch_quantile(&summary->sketch, quantile->rank, &value))
            buffer_printf(&text, ", p%.0f %s", quantile->rank * 100,
                          quantity_show(summary->key, value_real(value)).text);
    }
    return buffer_take(&text);
}

/* A worker's own series, and any that a newer agent sends. */
static void put_others(const struct writer *writer) {
    const struct measures *measures = writer->measures;
    CLEANUP(text_map_done) struct text_map rows = {0};
    for (enum series_kind kind = SERIES_COUNTER; kind < SERIES_SUMMARY; kind++) {
        const struct series_map *map = measures_map(measures, kind);
        FOREACH (series, map->items, map->count) {
            if (is_shown(series->key, kind))
                continue;
            const char *mark = figure_note(&measures->approximate, series->key) ? "~" : "";
            CLEANUP_FREE char *text = xasprintf("%s%s", mark, quantity_show(series->key, series->value).text);
            add_to_row(&rows, series->key, text);
        }
    }
    FOREACH (summary, measures->summaries.items, measures->summaries.count) {
        if (!is_shown(summary->key, SERIES_SUMMARY)) {
            CLEANUP_FREE char *text = describe_summary(summary);
            add_to_row(&rows, summary->key, text);
        }
    }
    put_rows(writer, "Series", &rows);
}

/* Names that share a reason share a row. */
static void put_reasons(const struct writer *writer, const char *title, const char *mark,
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
    put_rows(writer, title, &rows);
}

/* Adds to each reason that holds for only some of the attempts how many those are. */
static void count_absences(const struct report_list *run, struct text_map *absent) {
    CLEANUP_FREE size_t *counts = xcalloc(absent->count, sizeof(*counts));
    FOREACH (report, run->items, run->count) {
        const struct text_map *own = &(*report)->measures.unavailable;
        FOREACH (entry, own->items, own->count) {
            const struct text_entry *shown = MAP_FIND(absent, entry->key);
            if (shown)
                counts[shown - absent->items]++;
        }
    }
    for (size_t i = 0; i < absent->count; i++) {
        if (counts[i] < run->count) {
            CLEANUP_FREE char *reason =
                xasprintf("in %zu of %zu attempts, %s", counts[i], run->count, absent->items[i].value);
            intern_replace(&absent->items[i].value, reason);
        }
    }
}

static void put_request(const struct writer *writer, const struct series_map *request) {
    CLEANUP(text_map_done) struct text_map rows = {0};
    FOREACH (entry, request->items, request->count) {
        CLEANUP_FREE char *text =
            xasprintf("%s %s", text_after(entry->key, "host:") ?: entry->key,
                      resource_quantity(entry->key, value_to_integer(entry->value)).text);
        add_to_row(&rows, "", text);
    }
    put_rows(writer, "Request", &rows);
}

static void put_absent(const struct writer *writer) {
    CLEANUP(text_map_done) struct text_map absent = {0};
    text_map_update(&absent, &writer->measures->unavailable);
    if (text_equal(text_map_get(&absent, "gpu_memory_bytes"), REASON_NO_GPU_USED))
        text_map_remove(&absent, "gpu_memory_bytes");
    if (writer->run)
        count_absences(writer->run, &absent);
    put_reasons(writer, "Absent", "", &absent);
}

static void put_sections(const struct writer *writer, const char *gauges_title, double mean_cores,
                         const struct series_map *request) {
    bool brief = writer->detail == SECTIONS_BRIEF;
    if (!brief)
        put_time(writer);
    for (const struct subject *subject = section_subjects; subject->title; subject++) {
        put_subject(writer, subject, *subject->title ? subject->title : gauges_title);
        if (subject == section_subjects && !brief)
            put_cores(writer, mean_cores);
        if (text_equal(subject->title, "Memory") && !brief)
            put_memory_peak(writer);
    }
    put_caches(writer);
    if (brief)
        return;
    put_others(writer);
    put_request(writer, request);
    if (writer->detail == SECTIONS_FULL) {
        put_reasons(writer, "Approx.", "~", &writer->measures->approximate);
        put_absent(writer);
    }
}

void sections_of_report(const struct report *report, enum section_detail detail,
                        struct section_list *sections) {
    assert(report && sections);
    put_sections(&(struct writer){&report->measures, detail, sections, .peak = &report->memory_peak},
                 report->state == REPORT_RUNNING ? "Now" : "Last", figure_mean_cores(report),
                 &report->request);
}

void sections_of_totals(const struct measures *totals, const struct report_list *run,
                        enum section_detail detail, struct section_list *sections) {
    assert(totals && run && sections);
    put_sections(&(struct writer){totals, detail, sections, run}, "Now", NAN, &(struct series_map){0});
}

void section_list_done(struct section_list *sections) {
    assert(sections);
    FOREACH (line, sections->items, sections->count) {
        free(line->name);
        free(line->text);
    }
    free(sections->items);
    *sections = (struct section_list){0};
}
