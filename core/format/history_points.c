#include "core/format/history_points.h"

#include <assert.h>
#include <inttypes.h>

#include "core/format/json/lists.h"
#include "core/format/json/parts.h"
#include "core/format/text/csv.h"

static const char *const kind_names[] = {
    [SERIES_COUNTER] = "counter", [SERIES_GAUGE] = "gauge", [SERIES_PEAK] = "peak"};

static int64_t find_start_ms(const struct attempt_history *attempt, int64_t tail_ms) {
    return tail_ms > 0 ? attempt_history_end_ms(attempt) - tail_ms : 0;
}

static void put_json_line(const struct attempt_history *attempt, const struct history_line *line,
                          int64_t start_ms, struct buffer *out) {
    const struct report *report = attempt->report;
    json_put_comma(out);
    buffer_puts(out, "\n{");
    json_put_text_member("job", report->job, out);
    json_put_text_member("run_id", report->run_id, out);
    json_put_text_member("worker", report->worker, out);
    json_put_text_member("attempt", report->attempt, out);
    json_put_text_member("state", report_state_name(report->state), out);
    json_put_text_member("kind", kind_names[attempt_history_kind(attempt, line->key)], out);
    json_put_text_member("key", line->key, out);
    buffer_puts(out, ",\"points\":[");
    FOREACH (point, line->items, line->count)
        if (point->elapsed_ms >= start_ms)
            json_put_point(point, out);
    buffer_puts(out, "]}");
}

void history_write_json(const struct attempt_histories *attempts, int64_t tail_ms, struct buffer *out) {
    assert(attempts && out);
    json_put_opening(out);
    buffer_puts(out, ",\"lines\":[");
    FOREACH (attempt, attempts->items, attempts->count) {
        int64_t start_ms = find_start_ms(attempt, tail_ms);
        FOREACH (line, attempt->lines.items, attempt->lines.count)
            if (line->items[line->count - 1].elapsed_ms >= start_ms)
                put_json_line(attempt, line, start_ms, out);
    }
    buffer_puts(out, "\n]}\n");
}

static void put_csv_line(const struct attempt_history *attempt, const struct history_line *line,
                         int64_t start_ms, struct buffer *out) {
    const struct report *report = attempt->report;
    const char *const cells[] = {report->job,
                                 report->run_id,
                                 report->worker,
                                 report->attempt,
                                 report_state_name(report->state),
                                 kind_names[attempt_history_kind(attempt, line->key)],
                                 line->key};
    CLEANUP(buffer_done) struct buffer lead = {0};
    FOREACH (cell, cells, ELEMENTSOF(cells))
        csv_put_text(*cell, ',', &lead);
    FOREACH (point, line->items, line->count) {
        if (point->elapsed_ms < start_ms)
            continue;
        buffer_printf(out, "%s%" PRId64 ",%" PRId64 ",", lead.data, point->time_ms, point->elapsed_ms);
        value_format(point->value, out);
        buffer_putc(out, '\n');
    }
}

void history_write_csv(const struct attempt_histories *attempts, int64_t tail_ms, struct buffer *out) {
    assert(attempts && out);
    buffer_puts(out, "job,run_id,worker,attempt,state,kind,key,time_ms,elapsed_ms,value\n");
    FOREACH (attempt, attempts->items, attempts->count) {
        int64_t start_ms = find_start_ms(attempt, tail_ms);
        FOREACH (line, attempt->lines.items, attempt->lines.count)
            put_csv_line(attempt, line, start_ms, out);
    }
}
