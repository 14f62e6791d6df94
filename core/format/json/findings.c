#include "core/format/json/findings.h"

#include <assert.h>

#include "core/format/json/parts.h"

void json_write_findings(const struct finding_list *findings, struct buffer *out) {
    assert(findings && out);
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
        if (finding->kind == FINDING_MEMORY_GROWTH)
            json_put_figure_member("bytes_per_second", finding->bytes_per_second, out);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}
