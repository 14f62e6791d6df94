#include "core/format/text/worker_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/time_shares.h"
#include "core/analysis/worker_sums.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/format/text/cells.h"
#include "core/format/text/names.h"

static void add_counter(struct grid *grid, const struct measures *totals, const char *name) {
    cell_add_amount(grid, totals, name, figure_of(&totals->counters, name));
}

static void add_row(struct grid *grid, const struct worker_sum *sum) {
    const struct measures *totals = &sum->totals;
    grid_add(grid, "%s", sum->latest->worker);
    grid_add(grid, "%s%s", figure_outcome(sum->latest).text, sum->enclosed ? ", enclosed" : "");
    grid_add(grid, "%zu", sum->attempts);
    grid_add(grid, "%s", units_duration((double)sum->elapsed_ms * NS_PER_MS).text);
    add_counter(grid, totals, "cpu_ns");
    struct memory_figure peak = figure_memory_peak(totals);
    cell_add_amount(grid, totals, peak.series, peak.bytes);
    add_counter(grid, totals, "io_read_bytes");
    add_counter(grid, totals, "io_write_bytes");

    CLEANUP_FREE const struct program **programs = program_map_rank(&totals->programs, PROGRAM_CPU_NS);
    grid_add(grid, "%s", totals->programs.count > 0 ? name_shorten(programs[0]->key).text : GRID_ABSENT);
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    CLEANUP(buffer_done) struct buffer time = {0};
    time_shares_compute(&totals->counters, NULL, &shares);
    time_shares_describe(&shares, &time);
    grid_add(grid, "%s", time.data ?: GRID_ABSENT);
}

void worker_table_write(const struct report_list *run, struct buffer *out) {
    assert(run && out);
    CLEANUP(worker_sum_list_done) struct worker_sum_list sums = {0};
    worker_sums_compute(run, &sums);
    CLEANUP(grid_freep)
    struct grid *grid =
        grid_new((const char *const[]){"WORKER", "STATE", ">ATTEMPTS", ">ELAPSED", ">CPU", ">PEAK MEM",
                                       ">READ", ">WRITTEN", "TOP PROGRAM", "TIME", NULL});
    FOREACH (sum, sums.items, sums.count)
        add_row(grid, sum);
    grid_write(grid, out);
}
