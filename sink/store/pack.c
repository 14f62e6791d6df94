#include "sink/store/pack.h"

#include <assert.h>
#include <string.h>

void pack_text(const char *text, struct buffer *out) {
    buffer_append(out, text, strlen(text) + 1);
}

static void put_texts(const struct text_map *map, struct buffer *out) {
    put_unsigned(map->count, out);
    FOREACH (entry, map->items, map->count) {
        pack_text(entry->key, out);
        pack_text(entry->value, out);
    }
}

static void put_keys(const struct series_map *map, struct buffer *out) {
    put_unsigned(map->count, out);
    FOREACH (series, map->items, map->count)
        pack_text(series->key, out);
}

static void put_values(const struct series_map *map, struct buffer *out) {
    FOREACH (series, map->items, map->count)
        put_value(series->value, out);
}

void pack_sketch(const struct sketch *sketch, struct buffer *out) {
    assert(sketch && out);
    put_signed(sketch->total, out);
    put_real(sketch->sum, out);
    put_unsigned(sketch->count, out);
    int32_t previous = 0;
    FOREACH (item, sketch->items, sketch->count) {
        put_signed(item->bucket - previous, out);
        put_signed(item->count, out);
        previous = item->bucket;
    }
}

void pack_layout(const struct measures *measures, struct buffer *out) {
    assert(measures && out);
    put_keys(&measures->counters, out);
    put_keys(&measures->gauges, out);
    put_keys(&measures->peaks, out);
    put_unsigned(measures->summaries.count, out);
    FOREACH (summary, measures->summaries.items, measures->summaries.count)
        pack_text(summary->key, out);
    put_texts(&measures->unavailable, out);
    put_texts(&measures->approximate, out);
    put_texts(&measures->help, out);
}

void pack_numbers(const struct measures *measures, struct buffer *out) {
    assert(measures && out);
    put_values(&measures->counters, out);
    put_values(&measures->gauges, out);
    put_values(&measures->peaks, out);
}

static void put_figures(const int64_t *figures, size_t count, struct buffer *out) {
    put_unsigned(count, out);
    FOREACH (figure, figures, count)
        put_signed(*figure, out);
}

/* Details from before version 4 end where this begins. */
static void put_programs_and_steps(const struct report *report, struct buffer *out) {
    pack_text(report->command ?: "", out);
    put_texts(&report->scheduler, out);
    pack_text(report->memory_peak.program ?: "", out);
    put_signed(report->memory_peak.at_ms, out);
    put_unsigned(report->measures.programs.count, out);
    FOREACH (program, report->measures.programs.items, report->measures.programs.count) {
        pack_text(program->key, out);
        put_figures(program->of, PROGRAM_FIELDS, out);
    }
    put_unsigned(report->steps.count, out);
    FOREACH (step, report->steps.items, report->steps.count) {
        pack_text(step->command, out);
        put_figures(step->of, STEP_FIELDS, out);
        put_unsigned(step->exit.kind, out);
        put_signed(step->exit.number, out);
        put_unsigned(step->running, out);
    }
}

void pack_details(const struct report *report, struct buffer *out) {
    assert(report && out);
    put_unsigned(report->state, out);
    put_unsigned(report->exit.kind, out);
    put_signed(report->exit.number, out);
    put_signed(report->started_ms, out);
    put_signed(report->time_ms, out);
    put_signed(report->elapsed_ms, out);
    put_signed(report->report_interval_ms, out);
    pack_text(report->host ?: "", out);
    put_texts(&report->labels, out);
    put_texts(&report->exceeded, out);
    put_unsigned(report->request.count, out);
    FOREACH (entry, report->request.items, report->request.count) {
        pack_text(entry->key, out);
        put_value(entry->value, out);
    }
    FOREACH (summary, report->measures.summaries.items, report->measures.summaries.count)
        pack_sketch(&summary->sketch, out);
    put_programs_and_steps(report, out);
}
