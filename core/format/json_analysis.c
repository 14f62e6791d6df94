#include "core/format/json_analysis.h"

#include "core/format/json_parts.h"

void json_put_figure_member(const char *name, double figure, struct buffer *out) {
    if (!isfinite(figure))
        return;
    json_put_name(name, out);
    buffer_printf(out, fabs(figure) < 1e5 ? "%.6g" : "%.0f", figure);
}

void json_put_flag_member(const char *name, bool flag, struct buffer *out) {
    json_put_name(name, out);
    buffer_puts(out, flag ? "true" : "false");
}

void json_write_findings(const struct finding_list *findings, struct buffer *out) {
    buffer_putc(out, '[');
    FOREACH (finding, findings->items, findings->count) {
        json_put_comma(out);
        buffer_putc(out, '{');
        json_put_text_member("kind", finding_kind_name(finding->kind), out);
        json_put_text_member("cause", finding_cause_name(finding->cause), out);
        json_put_text_member("job", finding->report->job, out);
        json_put_text_member("run_id", finding->report->run_id, out);
        json_put_text_member("worker", finding->report->worker, out);
        json_put_text_member("attempt", finding->report->attempt, out);
        json_put_text_member("text", finding->text, out);
        json_put_figure_member("seconds_left", finding->seconds_left, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

void json_write_worker_row(const struct worker_row *row, struct buffer *out) {
    const struct report *report = row->report;
    buffer_putc(out, '{');
    json_put_text_member("worker", report->worker, out);
    json_put_text_member("attempt", report->attempt, out);
    json_put_text_member("host", report->host, out);
    json_put_text_member("state", report_state_name(report->state), out);
    json_put_text_member("outcome", figure_outcome(report).text, out);
    json_put_flag_member("failed", report_failed(report), out);
    json_put_flag_member("over_request", report->exceeded.count > 0, out);
    json_put_integer_member("started_ms", report->started_ms, out);
#define PUT(figure) json_put_figure_member(#figure, row->figure, out)
    PUT(elapsed_ms);
    PUT(age_ms);
    PUT(cpu_ns);
    PUT(cores);
    PUT(rss_bytes);
    PUT(memory_peak_bytes);
    PUT(heap_used_bytes);
    PUT(heap_max_bytes);
    PUT(gc_share);
    PUT(read_bytes);
    PUT(write_bytes);
    PUT(read_bytes_per_second);
    PUT(write_bytes_per_second);
#undef PUT
    buffer_putc(out, '}');
}
