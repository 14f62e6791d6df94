#include "core/format/text/report_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/format/text/grid.h"
#include "core/format/text/sections_text.h"
#include "core/model/standing.h"

#define FINDINGS_OF_A_KIND_MAX 10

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

    char date[64];
    struct tm local;
    if (localtime_r(&(time_t){started_ms / 1000}, &local) && strftime(date, sizeof(date), "%F %T %Z", &local))
        buffer_printf(out, "; started %s", date);
    buffer_puts(out, "\n\n");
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

static void write_totals(const struct report_list *run, struct buffer *out) {
    CLEANUP(section_list_done) struct section_list sections = {0};
    buffer_puts(out, "\nTotals\n");
    if (run->count == 1) {
        sections_of_report(run->items[0], SECTIONS_FULL, &sections);
    } else {
        CLEANUP(measures_done) struct measures totals = {0};
        totals_compute(run, &totals);
        sections_of_totals(&totals, run, &sections);
    }
    sections_write(&sections, out);
}

/* Writes the findings from *next on that belong to this run. */
static void write_findings(const struct report *of_run, const struct finding_list *findings, size_t *next,
                           struct buffer *out) {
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
        if (of_kind < FINDINGS_OF_A_KIND_MAX)
            buffer_printf(out, "  %s\n", text_make_printable(line));
        else
            left_out++;
    }
    if (left_out > 0)
        buffer_printf(out, "  and %zu more of these kinds, which --format json lists\n", left_out);
}

void report_table_write(const struct report_list *reports, const struct finding_list *findings,
                        struct buffer *out) {
    assert(reports && findings && out);
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(reports, GROUP_BY_RUN, &runs);
    size_t next_finding = 0;
    FOREACH (run, runs.items, runs.count) {
        buffer_puts(out, run == runs.items ? "" : "\n");
        write_heading(run, out);
        write_workers(run, out);
        if (runs.count == 1)
            write_totals(run, out);
        write_findings(run->items[0], findings, &next_finding, out);
    }
    if (runs.count > 1)
        buffer_puts(out, "\nAdd --job NAME for a job's totals.\n");
}
