#include "core/format/text/csv.h"

#include <assert.h>
#include <inttypes.h>

#include "core/analysis/figures.h"
#include "core/base/text.h"

/* A spreadsheet runs a cell that starts with one of these, even in quotes. A leading ' makes it text. */
#define FORMULA_STARTS "=+-@"

void csv_put_text(const char *raw, char end, struct buffer *out) {
    assert(out);
    CLEANUP_FREE char *text = text_make_printable(xstrdup(raw ?: ""));
    bool quoted = strpbrk(text, "\",;");
    buffer_puts(out, quoted ? "\"" : "");
    buffer_puts(out, strspn(text + strspn(text, " "), FORMULA_STARTS) > 0 ? "'" : "");
    for (const char *at = text; *at; at++)
        buffer_append(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_puts(out, quoted ? "\"" : "");
    buffer_putc(out, end);
}

static void put_row(const char *lead, const char *kind, const char *key, const struct value *value,
                    const char *note, struct buffer *out) {
    buffer_printf(out, "%s%s,", lead, kind);
    csv_put_text(key, ',', out);
    if (value)
        value_format(*value, out);
    buffer_putc(out, ',');
    csv_put_text(note, '\n', out);
}

static void put_rows(const char *lead, const char *kind, const struct series_map *map,
                     const struct text_map *notes, struct buffer *out) {
    FOREACH (series, map->items, map->count)
        put_row(lead, kind, series->key, &series->value, figure_note(notes, series->key), out);
}

static void put_report(const struct report *report, struct buffer *out) {
    const struct measures *measures = &report->measures;
    CLEANUP(buffer_done) struct buffer lead = {0};
    const char *const names[] = {report->job,     report->run_id, report->worker,
                                 report->attempt, report->host,   report_state_name(report->state)};
    FOREACH (name, names, ELEMENTSOF(names))
        csv_put_text(*name, ',', &lead);
    buffer_printf(&lead, "%" PRId64 ",", report->time_ms);

    CLEANUP(series_map_done) struct series_map facts = {0};
    series_map_set(&facts, "started_ms", value_integer(report->started_ms));
    if (report->elapsed_ms >= 0)
        series_map_set(&facts, "elapsed_ms", value_integer(report->elapsed_ms));
    if (report->exit.kind != EXIT_UNKNOWN)
        series_map_set(&facts, report->exit.kind == EXIT_CODE ? "exit_code" : "exit_signal",
                       value_integer(report->exit.number));
    put_rows(lead.data, "attempt", &facts, &(struct text_map){0}, out);
    put_rows(lead.data, "request", &report->request, &report->exceeded, out);
    put_rows(lead.data, "counter", &measures->counters, &measures->approximate, out);
    put_rows(lead.data, "gauge", &measures->gauges, &measures->approximate, out);
    put_rows(lead.data, "peak", &measures->peaks, &measures->approximate, out);
    FOREACH (summary, measures->summaries.items, measures->summaries.count) {
        CLEANUP(series_map_done) struct series_map parts = {0};
        figure_flatten(summary, &parts);
        FOREACH (part, parts.items, parts.count)
            put_row(lead.data, "summary", part->key, &part->value,
                    figure_note(&measures->approximate, summary->key), out);
    }
    FOREACH (entry, measures->unavailable.items, measures->unavailable.count)
        put_row(lead.data, "unavailable", entry->key, NULL, entry->value, out);
}

void csv_write(const struct report_list *reports, struct buffer *out) {
    assert(reports && out);
    buffer_puts(out, "job,run_id,worker,attempt,host,state,time_ms,kind,key,value,note\n");
    FOREACH (report, reports->items, reports->count)
        put_report(*report, out);
}
