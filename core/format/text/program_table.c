#include "core/format/text/program_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/format/text/cells.h"
#include "core/format/text/names.h"

#define DESCRIBED_MAX 4
#define DESCRIBED_SHARE_MIN 0.01
#define DESCRIBED_BYTES_MAX 70 /* past the first program */

#define BUSY_CORES_MIN 0.005 /* less would show as 0.00 */

static double total_cpu_ns(const struct program_map *programs) {
    double ns = 0;
    FOREACH (program, programs->items, programs->count)
        ns += (double)MAX(program->of[PROGRAM_CPU_NS], 0);
    return ns;
}

static void add_field(struct grid *grid, const struct measures *measures, const struct program *program,
                      enum program_field field) {
    cell_add_of_row(grid, measures, "programs", program_field_names[field], program->of[field]);
}

static void add_row(struct grid *grid, const struct measures *measures, const struct program *program) {
    grid_add(grid, "%s", program->key);
    add_field(grid, measures, program, PROGRAM_PROCESSES);
    add_field(grid, measures, program, PROGRAM_CPU_NS);
    cell_add_share(grid, (double)program->of[PROGRAM_CPU_NS], total_cpu_ns(&measures->programs));
    add_field(grid, measures, program, PROGRAM_RSS_PEAK_BYTES);
    add_field(grid, measures, program, PROGRAM_READ_BYTES);
    add_field(grid, measures, program, PROGRAM_WRITE_BYTES);
}

void program_table_write(const struct measures *measures, size_t rows_max, struct buffer *out) {
    assert(measures && out);
    size_t count = measures->programs.count, shown = count > rows_max ? rows_max - 1 : count;
    CLEANUP_FREE const struct program **rows = program_map_rank(&measures->programs, PROGRAM_CPU_NS);
    CLEANUP(grid_freep)
    struct grid *grid = grid_new((const char *const[]){"PROGRAM", ">PROCESSES", ">CPU", ">SHARE", ">PEAK RSS",
                                                       ">READ", ">WRITTEN", NULL});
    CLEANUP_FREE char *rest_name = xasprintf("(%zu more rows)", count - shown);
    struct program rest = program_named(rest_name);
    for (size_t i = 0; i < count; i++) {
        if (i < shown)
            add_row(grid, measures, rows[i]);
        else
            program_add(&rest, rows[i]);
    }
    if (shown < count)
        add_row(grid, measures, &rest);
    grid_write(grid, out);
}

/* A program that `earlier` does not list may have been among its others, with a past. So what it added is
 * taken to be no more than what the whole worker added. */
static int64_t added_since(const struct report *report, const struct report *earlier,
                           const struct program *program, enum program_field field) {
    const struct program *before = MAP_FIND(&earlier->measures.programs, program->key);
    if (program->of[field] < 0)
        return FIGURE_ABSENT;
    if (before)
        return MAX(program->of[field] - MAX(before->of[field], 0), 0);
    double by_all = figure_of(&report->measures.counters, program_field_names[field]) -
                    figure_of(&earlier->measures.counters, program_field_names[field]);
    return value_to_integer(value_real(fmax(fmin((double)program->of[field], by_all), 0)));
}

/* The live programs, with CPU time and I/O for the time since `earlier` alone. Short-lived programs count as
 * live if they were busy in that time, though no sample may find one. */
static void find_live(const struct report *report, const struct report *earlier, double seconds,
                      struct program_map *ret) {
    static const enum program_field counters[] = {PROGRAM_CPU_NS, PROGRAM_READ_BYTES, PROGRAM_WRITE_BYTES};
    FOREACH (program, report->measures.programs.items, report->measures.programs.count) {
        struct program recent = *program;
        FOREACH (field, counters, ELEMENTSOF(counters))
            recent.of[*field] = earlier ? added_since(report, earlier, program, *field) : FIGURE_ABSENT;
        if (program->of[PROGRAM_RUNNING] > 0 ||
            (earlier && (double)recent.of[PROGRAM_CPU_NS] >= seconds * NS_PER_S * BUSY_CORES_MIN))
            program_map_add(ret, &recent);
    }
}

void program_table_write_live(const struct report *report, const struct report *earlier, struct buffer *out) {
    assert(report && out);
    const struct measures *measures = &report->measures;
    double seconds = earlier ? (figure_elapsed_ms(report) - figure_elapsed_ms(earlier)) / 1000 : NAN;
    CLEANUP(program_map_done) struct program_map live = {0};
    bool has_rates = earlier && seconds > 0 && earlier->measures.programs.count > 0;
    find_live(report, has_rates ? earlier : NULL, seconds, &live);
    if (live.count == 0)
        return;
    CLEANUP_FREE const struct program **rows =
        program_map_rank(&live, has_rates ? PROGRAM_CPU_NS : PROGRAM_RSS_BYTES);
    CLEANUP(grid_freep)
    struct grid *grid = grid_new(
        (const char *const[]){"PROGRAM", ">LIVE", ">CORES", ">RSS", ">READ/S", ">WRITE/S", ">CPU", NULL});
    FOREACH (row, rows, live.count) {
        const int64_t *of = (*row)->of;
        grid_add(grid, "%s", name_shorten((*row)->key).text);
        grid_add(grid, "%s", units_count(MAX(of[PROGRAM_RUNNING], 0)).text);
        grid_add(grid, of[PROGRAM_CPU_NS] < 0 ? GRID_ABSENT : "%.2f",
                 (double)of[PROGRAM_CPU_NS] / NS_PER_S / seconds);
        add_field(grid, measures, *row, PROGRAM_RSS_BYTES);
        cell_add_amount(grid, measures, "io_read_bytes", (double)of[PROGRAM_READ_BYTES] / seconds);
        cell_add_amount(grid, measures, "io_write_bytes", (double)of[PROGRAM_WRITE_BYTES] / seconds);
        add_field(grid, measures, MAP_FIND(&measures->programs, (*row)->key), PROGRAM_CPU_NS);
    }
    grid_write(grid, out);
}

void program_table_describe(const struct program_map *programs, struct buffer *out) {
    assert(programs && out);
    CLEANUP_FREE const struct program **rows = program_map_rank(programs, PROGRAM_CPU_NS);
    double all_ns = total_cpu_ns(programs);
    size_t start = out->length;
    FOREACH (row, rows, all_ns > 0 ? MIN(programs->count, DESCRIBED_MAX) : 0) {
        double share = (double)(*row)->of[PROGRAM_CPU_NS] / all_ns;
        struct name_text name = name_shorten((*row)->key);
        if (row > rows &&
            (share < DESCRIBED_SHARE_MIN || out->length - start + strlen(name.text) > DESCRIBED_BYTES_MAX))
            break;
        buffer_printf(out, "%s%.0f%% %s", row > rows ? ", " : "", share * 100, name.text);
        if ((*row)->of[PROGRAM_PROCESSES] > 1 && row == rows && !program_is_remainder(*row))
            buffer_printf(out, " (%s processes)", units_count((*row)->of[PROGRAM_PROCESSES]).text);
    }
}
