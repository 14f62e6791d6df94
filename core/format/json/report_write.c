#include <assert.h>
#include <stdatomic.h>

#include "core/format/json/parts.h"
#include "core/format/json/programs.h"

static void put_texts(const char *name, const struct text_map *map, struct buffer *out) {
    if (map->count == 0)
        return;
    json_put_name(name, out);
    buffer_putc(out, '{');
    FOREACH (entry, map->items, map->count)
        json_put_text_member(entry->key, entry->value, out);
    buffer_putc(out, '}');
}

static void put_distribution(const struct sketch *sketch, struct buffer *out) {
    buffer_puts(out, ",\"quantiles\":{");
    FOREACH (quantile, sketch_quantiles, SKETCH_QUANTILES) {
        double value;
        if (sketch_quantile(sketch, quantile->rank, &value)) {
            json_put_name(quantile->label, out);
            value_format(value_real(value), out);
        }
    }
    buffer_puts(out, "},\"sketch\":[");
    FOREACH (item, sketch->items, sketch->count) {
        json_put_comma(out);
        buffer_putc(out, '[');
        value_format(value_integer(item->bucket), out);
        buffer_putc(out, ',');
        value_format(value_integer(item->count), out);
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}

static void put_summaries(const struct summary_map *map, struct buffer *out) {
    json_put_name("summaries", out);
    buffer_putc(out, '{');
    FOREACH (summary, map->items, map->count) {
        json_put_name(summary->key, out);
        buffer_putc(out, '{');
        json_put_integer_member("count", summary->sketch.total, out);
        json_put_name("sum", out);
        value_format(value_real(summary->sketch.sum), out);
        if (summary->sketch.count > 0)
            put_distribution(&summary->sketch, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, '}');
}

static const char *const map_names[] = {
    [SERIES_COUNTER] = "counters", [SERIES_GAUGE] = "gauges", [SERIES_PEAK] = "peaks"};

static void put_notes(const struct measures *measures, struct buffer *out) {
    put_texts("unavailable", &measures->unavailable, out);
    put_texts("approximate", &measures->approximate, out);
    put_texts("help", &measures->help, out);
}

/* The four maps are written even when empty, so that scripts can index them without a check. */
static void put_measures(const struct measures *measures, struct buffer *out) {
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++)
        json_put_series_member(map_names[kind], measures_map(measures, kind), out);
    put_summaries(&measures->summaries, out);
    json_put_programs(&measures->programs, out);
    put_notes(measures, out);
}

static void put_head(const struct report *report, struct buffer *out) {
    buffer_putc(out, '{');
    json_put_text_member("job", report->job, out);
    json_put_text_member("run_id", report->run_id, out);
    json_put_text_member("worker", report->worker, out);
    json_put_text_member("attempt", report->attempt, out);
    json_put_integer_member("seq", report->seq, out);
    json_put_text_member("host", report->host, out);
    json_put_text_member("within", report->within, out);
    json_put_text_member("command", report->command, out);
    put_texts("labels", &report->labels, out);
    put_texts("scheduler", &report->scheduler, out);
    json_put_text_member("state", report_state_name(report->state), out);
    json_put_exit(report->exit, out);
    json_put_integer_member("started_ms", report->started_ms, out);
    json_put_integer_member("time_ms", report->time_ms, out);
    if (report->elapsed_ms >= 0)
        json_put_integer_member("elapsed_ms", report->elapsed_ms, out);
    if (report->report_interval_ms >= 0)
        json_put_integer_member("report_interval_ms", report->report_interval_ms, out);
    if (report->request.count > 0)
        json_put_series_member("request", &report->request, out);
    put_texts("exceeded", &report->exceeded, out);
    json_put_steps(&report->steps, out);
    json_put_memory_peak(&report->memory_peak, out);
}

void json_write_report(const struct report *report, struct buffer *out) {
    assert(report && out);
    put_head(report, out);
    put_measures(&report->measures, out);
    buffer_putc(out, '}');
}

/* The text that follows the head, with a NUL for each value and one for the summaries and programs. */
static char *encode_layout(const struct measures *shape) {
    struct buffer text = {0};
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++) {
        const struct series_map *map = measures_map(shape, kind);
        buffer_printf(&text, ",\"%s\":{", map_names[kind]);
        FOREACH (series, map->items, map->count) {
            json_put_name(series->key, &text);
            buffer_putc(&text, '\0');
        }
        buffer_putc(&text, '}');
    }
    buffer_putc(&text, '\0');
    put_notes(shape, &text);
    buffer_putc(&text, '}');
    return buffer_take(&text);
}

static const char *encoded_layout(struct layout *layout) {
    if (!layout->json) {
        char *none = NULL, *made = encode_layout(&layout->shape);
        if (!atomic_compare_exchange_strong(&layout->json, &none, made))
            free(made);
    }
    return layout->json;
}

/* Appends the text up to the next NUL, and returns what follows that. */
static const char *put_piece(const char *piece, struct buffer *out) {
    size_t length = strlen(piece);
    buffer_append(out, piece, length);
    return piece + length + 1;
}

void json_write_packed(const struct packed_report *packed, struct buffer *out) {
    assert(packed && out);
    const char *piece = encoded_layout(packed->layout);
    put_head(&packed->head, out);
    size_t index = 0;
    for (enum series_kind kind = SERIES_COUNTER; kind <= SERIES_PEAK; kind++) {
        const struct series_map *map = measures_map(&packed->layout->shape, kind);
        FOREACH (series, map->items, map->count) {
            piece = put_piece(piece, out);
            value_format(packed_report_value(packed, index++, series), out);
        }
    }
    piece = put_piece(piece, out);
    put_summaries(&packed->head.measures.summaries, out);
    json_put_programs(&packed->head.measures.programs, out);
    put_piece(piece, out);
}

void json_write_totals(const struct measures *totals, struct buffer *out) {
    assert(totals && out);
    buffer_putc(out, '{');
    put_measures(totals, out);
    buffer_putc(out, '}');
}

void json_open_document(const struct report_list *reports, struct buffer *out) {
    assert(reports && out);
    json_put_opening(out);
    buffer_puts(out, ",\"reports\":[");
    FOREACH (report, reports->items, reports->count) {
        json_put_comma(out);
        buffer_putc(out, '\n');
        json_write_report(*report, out);
    }
    buffer_puts(out, "\n]");
}
