#include "agent/top/activity.h"

#include <assert.h>

#include "core/format/text/program_table.h"
#include "core/format/text/scheme_table.h"
#include "core/format/text/step_table.h"

#define ENDED_PROGRAMS_MAX 8

static void end_table(size_t *start, struct buffer *out) {
    if (out->length > *start)
        buffer_putc(out, '\n');
    *start = out->length;
}

void activity_write(const struct report *report, const struct report *earlier, struct buffer *out) {
    assert(report && out);
    bool running = report->state == REPORT_RUNNING;
    size_t start = out->length;
    if (running)
        program_table_write_live(report, earlier, out);
    else if (report->measures.programs.count > 0)
        program_table_write(&report->measures, ENDED_PROGRAMS_MAX, out);
    end_table(&start, out);
    if (running && earlier)
        scheme_table_write_live(report, earlier, out);
    end_table(&start, out);
    step_table_write_brief(report, out);
    end_table(&start, out);
}
