#include "core/format/text/report_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/caveats.h"
#include "core/format/text/grid.h"
#include "core/format/text/local_time.h"
#include "core/format/text/program_table.h"
#include "core/format/text/sections_text.h"
#include "core/format/text/step_table.h"
#include "core/model/standing.h"

#define FINDINGS_OF_A_KIND_MAX 10
#define PROGRAM_ROWS_MAX 8

static void write_heading(const struct report_list *run, struct buffer *out) {
    CLEANUP(group_list_done) struct group_list workers = {0};
    group_reports(run, GROUP_BY_WORKER, &workers);
    size_t counts[STANDINGS] = {0};
    int64_t started_ms = INT64_MAX;
    FOREACH (attempts, workers.items, workers.count) {
        counts[standing_of(group_latest(attempts))]++;
        started_ms = MIN(started_ms, attempts->items[0]->started_ms);
    }
    CLEANUP_FREE char *name = text_make_printable(group_run_address(run->items[0]));
    buffer_printf(out, "Job %s: %zu worker%s", name, workers.count, workers.count == 1 ? "" : "s");
    if (run->count > workers.count)
        buffer_printf(out, ", %zu attempts", run->count);
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        if (counts[standing] > 0 && standing != STANDING_EXITED)
            buffer_printf(out, ", %zu %s", counts[standing], standing_name(standing));
    buffer_printf(out, "; started %s\n\n", local_time_show(started_ms, LOCAL_TIME_SECONDS).text);
}

static void add_cell(struct grid *grid, const char *mark, double figure, struct units_text (*show)(double)) {
    grid_add(grid, "%s%s", isnan(figure) ? "" : mark, isnan(figure) ? GRID_ABSENT : show(figure).text);
}

static void write_workers(const struct report_list *run, struct buffer *out) {
    CLEANUP(grid_freep)
    struct grid *grid =
        grid_new((const char *const[]){"WORKER", "STATE", ">ELAPSED", ">CPU", ">CORES", ">PEAK MEM", ">GC",
                                       ">READ", ">WRITTEN", "HOST", NULL});
    FOREACH (report, run->items, run->count) {
        const struct measures *measures = &(*report)->measures;
        struct worker_row row = worker_row_compute(*report, NULL, 0);
        grid_add(grid, "%s", (*report)->worker);
        grid_add(grid, "%s", figure_outcome(*report).text);
        add_cell(grid, "", row.elapsed_ms * NS_PER_MS, units_duration);
        add_cell(grid, figure_mark(measures, "cpu_ns"), row.cpu_ns, units_duration);
        grid_add(grid, isnan(row.cores) ? GRID_ABSENT : "%s%.2f", figure_mark(measures, "cpu_ns"), row.cores);
        add_cell(grid, figure_mark(measures, row.memory_peak_series), row.memory_peak_bytes, units_bytes);
        const char *gc_mark = figure_mark(measures, "gc_pause_ns");
        grid_add(grid, isnan(row.gc_share) ? GRID_ABSENT : "%s%.1f%%", gc_mark, row.gc_share * 100);
        add_cell(grid, figure_mark(measures, "io_read_bytes"), row.read_bytes, units_bytes);
        add_cell(grid, figure_mark(measures, "io_write_bytes"), row.write_bytes, units_bytes);
        grid_add(grid, "%s", (*report)->host ?: GRID_ABSENT);
    }
    grid_write(grid, out);
}

static void write_steps(const struct report_list *run, bool verbose, struct buffer *out) {
    size_t count = 0;
    FOREACH (report, run->items, run->count)
        count += (*report)->steps.count;
    if (count > 0 && (verbose || (run->count == 1 && count > 1))) {
        buffer_putc(out, '\n');
        step_table_write(run, out);
    }
}

static void write_totals(const struct report_list *run, bool verbose, struct buffer *out) {
    CLEANUP(section_list_done) struct section_list sections = {0};
    CLEANUP(measures_done) struct measures totals = {0};
    enum section_detail detail = verbose ? SECTIONS_FIGURES : SECTIONS_FULL;
    totals_compute(run, &totals);
    if (run->count == 1)
        sections_of_report(run->items[0], detail, &sections);
    else
        sections_of_totals(&totals, run, detail, &sections);
    buffer_puts(out, "\nTotals\n");
    sections_write(&sections, out);
    if (verbose)
        caveats_write(run, out);
    if (totals.programs.count > 0) {
        buffer_putc(out, '\n');
        program_table_write(&totals, verbose ? SIZE_MAX : PROGRAM_ROWS_MAX, out);
    }
    write_steps(run, verbose, out);
}

/* Writes the findings from *next on that belong to this run. */
static void write_findings(const struct report *of_run, const struct finding_list *findings, size_t *next,
                           bool verbose, struct buffer *out) {
    size_t first = *next, of_kind = 0, left_out = 0;
    for (; *next < findings->count; ++*next) {
        const struct finding *finding = &findings->items[*next];
        if (!text_equal(finding->report->job, of_run->job) ||
            !text_equal(finding->report->run_id, of_run->run_id))
            break;
        if (*next == first)
            buffer_puts(out, "\nFindings\n");
        of_kind = *next > first && finding[-1].kind == finding->kind ? of_kind + 1 : 0;
        CLEANUP_FREE char *line = xasprintf("%s%s %s", figure_worker_prefix(finding->report),
                                            finding->report->worker, finding->text);
        if (verbose || of_kind < FINDINGS_OF_A_KIND_MAX)
            buffer_printf(out, "  %s\n", text_make_printable(line));
        else
            left_out++;
    }
    if (left_out > 0)
        buffer_printf(out, "  and %zu more of these kinds, which --verbose lists\n", left_out);
}

void report_table_write(const struct report_list *reports, const struct finding_list *findings,
                        enum report_table_detail detail, struct buffer *out) {
    assert(reports && findings && out);
    bool verbose = detail == REPORT_TABLE_VERBOSE;
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(reports, GROUP_BY_RUN, &runs);
    size_t next_finding = 0;
    FOREACH (run, runs.items, runs.count) {
        buffer_puts(out, run == runs.items ? "" : "\n");
        write_heading(run, out);
        write_workers(run, out);
        if (runs.count == 1 || verbose)
            write_totals(run, verbose, out);
        write_findings(run->items[0], findings, &next_finding, verbose, out);
    }
    if (runs.count > 1 && !verbose)
        buffer_puts(out, "\nAdd --job NAME for a job's totals.\n");
}
