#include "agent/top/table.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/text/grid.h"
#include "core/model/run_address.h"

/* Shorter waits are part of any work. */
#define WAIT_SHARE_MIN 0.05

static struct units_text printed(const char *unit, int decimals, double figure) {
    struct units_text out;
    snprintf(out.text, sizeof(out.text), "%.*f%s", decimals, figure, unit);
    return out;
}

static struct units_text show_cores(double cores) {
    return printed("", 2, cores);
}

static struct units_text show_share(double share) {
    return printed("%", 1, share * 100);
}

static struct units_text show_count(double count) {
    return units_count(value_to_integer(value_real(count)));
}

static struct units_text show_ms(double ms) {
    return ms < 59500 ? printed(" s", 0, ms / 1000) : units_duration(ms * NS_PER_MS);
}

static const struct column run_columns[] = {
    {"JOB", 0},
    {"RUN", 2},
    {"WORKERS", 3, COLUMN_FIGURE, show_count},
    {"STATE", 1},
    {"ELAPSED", 6, COLUMN_FIGURE, show_ms},
    {"CPU", 4, COLUMN_FIGURE, units_duration},
    {"MEM", 7, COLUMN_FIGURE, units_bytes},
    {"PEAK MEM", 8, COLUMN_FIGURE, units_bytes},
    {"GC", 11, COLUMN_FIGURE, units_duration},
    {"READ", 9, COLUMN_FIGURE, units_bytes},
    {"WRITTEN", 10, COLUMN_FIGURE, units_bytes},
    {"AGE", 5, COLUMN_FIGURE, show_ms},
};

static const struct column worker_columns[] = {
    {"JOB", 0},
    {"WORKER", 0},
    {"STATE", 1},
    {"CORES", 2, COLUMN_FIGURE, show_cores},
    {"HISTORY", 7, COLUMN_BARS},
    {"MEM", 3, COLUMN_FIGURE, units_bytes},
    {"PEAK MEM", 11, COLUMN_FIGURE, units_bytes},
    {"GPU", 3, COLUMN_FIGURE, show_share, .only_if_measured = true, .rare = true},
    {"GPU MEM", 6, COLUMN_FIGURE, units_bytes, .only_if_measured = true, .rare = true},
    {"HEAP", 8, COLUMN_FIGURE, units_bytes},
    {"GC", 5, COLUMN_FIGURE, show_share},
    {"WAITS FOR", 4, .only_if_measured = true},
    {"READ/S", 9, COLUMN_FIGURE, units_bytes},
    {"WRITE/S", 10, COLUMN_FIGURE, units_bytes},
    {"ELAPSED", 12, COLUMN_FIGURE, show_ms},
    {"AGE", 6, COLUMN_FIGURE, show_ms},
    {"HOST", 13},
};

static const enum tone tones[] = {
    [STANDING_RUNNING] = TONE_GOOD,   [STANDING_EXITED] = TONE_QUIET, [STANDING_FAILED] = TONE_BAD,
    [STANDING_DETACHED] = TONE_QUIET, [STANDING_LOST] = TONE_WARNING,
};

static void row_done(struct row *row) {
    FOREACH (cell, row->cells, TABLE_COLUMNS_MAX)
        free(cell->text);
    free(row->name);
}

void table_done(struct table *table) {
    assert(table);
    FOREACH (row, table->items, table->count)
        row_done(row);
    free(table->items);
    *table = (struct table){0};
}

/* Fills a row from left to right. */
struct row_builder {
    const struct column *column;
    struct cell *cell;
    const struct measures *measures;
};

static struct row_builder add_row(struct table *table, char *name, const struct recent_rates *rates,
                                  const struct measures *measures) {
    APPEND(table, (struct row){name, rates});
    return (struct row_builder){table->columns, table->items[table->count - 1].cells, measures};
}

static void add_cell(struct row_builder *builder, char *text, double figure, enum tone tone) {
    *builder->cell++ = (struct cell){text, figure, tone};
    builder->column++;
}

static void add_text(struct row_builder *builder, const char *text, enum tone tone) {
    add_cell(builder, xstrdup(text_is_empty(text) ? GRID_ABSENT : text), NAN, tone);
}

/* `name` is the series that the figure rests on, or "". */
static void add_figure(struct row_builder *builder, double figure, const char *name) {
    if (isnan(figure))
        add_text(builder, NULL, TONE_QUIET);
    else
        add_cell(builder,
                 xasprintf("%s%s", figure_mark(builder->measures, name), builder->column->show(figure).text),
                 figure, TONE_PLAIN);
}

static void add_total(struct row_builder *builder, const struct series_map *map, const char *name) {
    add_figure(builder, figure_of(map, name), name);
}

void table_of_runs(const struct poller *poller, struct table *ret) {
    assert(poller && ret);
    *ret = (struct table){run_columns, ELEMENTSOF(run_columns)};
    FOREACH (run, poller->data.runs.items, poller->data.runs.count) {
        const struct measures *totals = &run->totals;
        CLEANUP(buffer_done) struct buffer states = {0};
        double workers = 0;
        enum tone tone = TONE_QUIET;
        for (enum standing standing = 0; standing < STANDINGS; standing++) {
            if (run->workers[standing] == 0)
                continue;
            workers += (double)run->workers[standing];
            tone = MAX(tone, tones[standing]);
            buffer_printf(&states, "%s%s %s", states.length > 0 ? ", " : "",
                          units_count(run->workers[standing]).text, standing_name(standing));
        }
        struct row_builder builder =
            add_row(ret, xstrdup(run->ref) ?: run_address(run->job, run->run_id), NULL, totals);
        add_text(&builder, run->job, TONE_PLAIN);
        add_text(&builder, run->run_id, TONE_QUIET);
        add_figure(&builder, workers, "");
        add_text(&builder, states.data, tone);
        add_figure(&builder, fmax((double)run->time_ms - (double)run->started_ms, 0), "");
        add_total(&builder, &totals->counters, "cpu_ns");
        struct memory_figure now = figure_memory_now(totals), peak = figure_memory_peak(totals);
        add_figure(&builder, now.bytes, now.series);
        add_figure(&builder, peak.bytes, peak.series);
        add_total(&builder, &totals->counters, "gc_pause_ns");
        add_total(&builder, &totals->counters, "io_read_bytes");
        add_total(&builder, &totals->counters, "io_write_bytes");
        add_figure(&builder, figure_age_ms(run->time_ms, clock_wall_ms()), "");
    }
}

enum tone table_tone(const struct report *report) {
    assert(report);
    return tones[standing_of(report)];
}

static void add_wait(struct row_builder *builder, const struct recent_rates *rates,
                     const struct report *report) {
    CLEANUP(time_shares_done) struct time_shares shares = {0};
    recent_rates_time(rates, report, &shares);
    const struct time_share *wait = time_shares_longest_wait(&shares);
    if (shares.count == 0)
        add_text(builder, NULL, TONE_QUIET);
    else if (!wait || wait->share < WAIT_SHARE_MIN)
        add_cell(builder, xstrdup("nothing"), 0, TONE_QUIET);
    else
        add_cell(builder, xasprintf("%s %.0f%%", wait->state, wait->share * 100), wait->share, TONE_PLAIN);
}

void table_of_workers(struct poller *poller, struct table *ret) {
    assert(poller && ret);
    size_t skipped = poller->job ? 1 : 0;
    *ret = (struct table){worker_columns + skipped, ELEMENTSOF(worker_columns) - skipped};
    FOREACH (attempts, poller->data.workers.items, poller->data.workers.count) {
        const struct report *report = group_latest(attempts);
        const struct recent_rates *rates = recent_rates_of(&poller->rates_map, report);
        struct worker_row row = recent_rates_row(rates, report);
        struct row_builder builder = add_row(ret, xstrdup(report->worker), rates, &report->measures);
        if (!poller->job)
            add_cell(&builder, group_run_address(report), NAN, TONE_PLAIN);
        add_text(&builder, report->worker, TONE_PLAIN);
        add_text(&builder, figure_outcome(report).text, table_tone(report));
        add_figure(&builder, row.cores, "cpu_ns");
        add_cell(&builder, NULL, row.cores, report->state == REPORT_RUNNING ? TONE_ACCENT : TONE_QUIET);
        add_figure(&builder, row.memory_bytes, row.memory_series);
        add_figure(&builder, row.memory_peak_bytes, row.memory_peak_series);
        add_figure(&builder, recent_rates_gpu(rates, report), "gpu_busy_ns");
        add_total(&builder, &report->measures.gauges, "gpu_memory_bytes");
        add_figure(&builder, row.heap_used_bytes, "heap_used_bytes");
        add_figure(&builder, row.gc_share, "gc_pause_ns");
        add_wait(&builder, rates, report);
        add_figure(&builder, row.read_bytes_per_second, "io_read_bytes");
        add_figure(&builder, row.write_bytes_per_second, "io_write_bytes");
        add_figure(&builder, row.elapsed_ms, "");
        add_figure(&builder, figure_age_ms(report->time_ms, clock_wall_ms()), "");
        add_text(&builder, report->host, TONE_QUIET);
    }
}

bool table_has_figures(const struct table *table, size_t column) {
    assert(table);
    FOREACH (row, table->items, table->count)
        if (!isnan(row->cells[column].figure))
            return true;
    return false;
}

void table_filter(struct table *table, const char *text) {
    assert(table && text);
    size_t kept = 0;
    FOREACH (row, table->items, table->count) {
        bool matches = false;
        for (size_t i = 0; i < table->column_count; i++)
            matches |= table->columns[i].kind == COLUMN_TEXT && strcasestr(row->cells[i].text, text);
        if (matches)
            table->items[kept++] = *row;
        else
            row_done(row);
    }
    table->count = kept;
}

struct order {
    size_t column;
    bool text;
    int sign;
};

static int compare_rows(const void *left, const void *right, void *context) {
    const struct order *order = context;
    const struct row *first = left, *second = right;
    const struct cell *a = &first->cells[order->column], *b = &second->cells[order->column];
    int absence = (bool)isnan(a->figure) - (bool)isnan(b->figure);
    if (absence != 0)
        return absence;
    int rank = order->text ? strverscmp(a->text, b->text) : (a->figure < b->figure) - (a->figure > b->figure);
    return rank * order->sign ?: strverscmp(first->name, second->name);
}

void table_sort(struct table *table, size_t column, bool reversed) {
    assert(table);
    struct order order = {column, table->columns[column].kind == COLUMN_TEXT, reversed ? -1 : 1};
    if (table->count > 0)
        qsort_r(table->items, table->count, sizeof(*table->items), compare_rows, &order);
}

void table_write(const struct table *table, struct buffer *out) {
    assert(table && out);
    CLEANUP(text_list_done) struct text_list headings = {0};
    bool shown[TABLE_COLUMNS_MAX];
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        shown[i] = column->kind != COLUMN_BARS && (!column->rare || table_has_figures(table, i));
        if (shown[i])
            APPEND(&headings, xasprintf("%s%s", column->kind == COLUMN_FIGURE ? ">" : "", column->heading));
    }
    APPEND(&headings, NULL);
    CLEANUP(grid_freep) struct grid *grid = grid_new((const char *const *)headings.items);
    FOREACH (row, table->items, table->count)
        for (size_t i = 0; i < table->column_count; i++)
            if (shown[i])
                grid_add(grid, "%s", row->cells[i].text);
    grid_write(grid, out);
}
