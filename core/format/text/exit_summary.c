#include "core/format/text/exit_summary.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/findings.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/sections_text.h"

void exit_summary_write(const struct report *report, struct buffer *out) {
    assert(report && out);
    CLEANUP_FREE char *run = group_run_name(report);
    CLEANUP_FREE char *heading =
        xasprintf("proctally: job %s, worker %s: %s after %s", run, report->worker,
                  figure_outcome(report).text, units_duration(figure_elapsed_ms(report) * NS_PER_MS).text);
    buffer_printf(out, "%s\n", text_make_printable(heading));
    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(report, SECTIONS_BRIEF, &sections);
    sections_write(&sections, out);

    CLEANUP(finding_list_done) struct finding_list findings = {0};
    findings_compute(&(struct report_list){(struct report **)&report, 1}, &findings);
    const char *title = "Note";
    FOREACH (finding, findings.items, findings.count) {
        /* For these the heading has said all that there is. */
        if (finding->cause == CAUSE_EXIT_CODE || finding->cause == CAUSE_SIGNAL)
            continue;
        sections_write_line(out, title, "%s", finding->text);
        title = "";
    }
}
