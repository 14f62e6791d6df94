#include "agent/top/table.h"

#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/text/table_grid.h"
#include "core/model/run_address.h"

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
    {"RSS", 7, COLUMN_FIGURE, units_bytes},
    {"PEAK RSS", 8, COLUMN_FIGURE, units_bytes},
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
    {"HISTORY", 6, COLUMN_BARS},
    {"RSS", 3, COLUMN_FIGURE, units_bytes},
    {"PEAK MEM", 10, COLUMN_FIGURE, units_bytes},
    {"HEAP", 7, COLUMN_FIGURE, units_bytes},
    {"GC", 4, COLUMN_FIGURE, show_share},
    {"READ/S", 8, COLUMN_FIGURE, units_bytes},
    {"WRITE/S", 9, COLUMN_FIGURE, units_bytes},
    {"ELAPSED", 11, COLUMN_FIGURE, show_ms},
    {"AGE", 5, COLUMN_FIGURE, show_ms},
    {"HOST", 12},
};

static const enum tone tones[] = {
    [STANDING_RUNNING] = TONE_GOOD,   [STANDING_EXITED] = TONE_QUIET, [STANDING_FAILED] = TONE_BAD,
    [STANDING_DETACHED] = TONE_QUIET, [STANDING_LOST] = TONE_WARNING,
};

static void row_done(struct row *row) {
    FOREACH (cell, row->cells, SHEET_COLUMNS_MAX)
        free(cell->text);
    free(row->name);
}

void sheet_done(struct sheet *sheet) {
    FOREACH (row, sheet->items, sheet->count)
        row_done(row);
    free(sheet->items);
    *sheet = (struct sheet){0};
}

/* Fills a row from left to right. */
struct pen {
    const struct column *column;
    struct cell *cell;
    const struct measures *measures;
};

static struct pen add_row(struct sheet *sheet, char *name, const struct trail *trail,
                          const struct measures *measures) {
    APPEND(sheet, (struct row){name, trail});
    return (struct pen){sheet->columns, sheet->items[sheet->count - 1].cells, measures};
}

static void add_cell(struct pen *pen, char *text, double figure, enum tone tone) {
    *pen->cell++ = (struct cell){text, figure, tone};
    pen->column++;
}

static void add_text(struct pen *pen, const char *text, enum tone tone) {
    add_cell(pen, xstrdup(text_is_empty(text) ? GRID_ABSENT : text), NAN, tone);
}

/* `name` is the series that the figure rests on, or "". */
static void add_figure(struct pen *pen, double figure, const char *name) {
    if (isnan(figure))
        add_text(pen, NULL, TONE_QUIET);
    else
        add_cell(pen, xasprintf("%s%s", figure_mark(pen->measures, name), pen->column->show(figure).text),
                 figure, TONE_PLAIN);
}

static void add_total(struct pen *pen, const struct series_map *map, const char *name) {
    add_figure(pen, figure_of(map, name), name);
}

void sheet_of_runs(const struct feed *feed, struct sheet *ret) {
    *ret = (struct sheet){run_columns, ELEMENTSOF(run_columns)};
    FOREACH (run, feed->data.runs.items, feed->data.runs.count) {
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
        struct pen pen = add_row(ret, run_address(run->job, run->run_id), NULL, totals);
        add_text(&pen, run->job, TONE_PLAIN);
        add_text(&pen, run->run_id, TONE_QUIET);
        add_figure(&pen, workers, "");
        add_text(&pen, states.data, tone);
        add_figure(&pen, fmax((double)run->time_ms - (double)run->started_ms, 0), "");
        add_total(&pen, &totals->counters, "cpu_ns");
        add_total(&pen, &totals->gauges, "rss_bytes");
        add_total(&pen, &totals->peaks, "rss_peak_bytes");
        add_total(&pen, &totals->counters, "gc_pause_ns");
        add_total(&pen, &totals->counters, "io_read_bytes");
        add_total(&pen, &totals->counters, "io_write_bytes");
        add_figure(&pen, figure_age_ms(run->time_ms, clock_wall_ms()), "");
    }
}

enum tone sheet_tone(const struct report *report) {
    return tones[standing_of(report)];
}

void sheet_of_workers(struct feed *feed, struct sheet *ret) {
    size_t skipped = feed->job ? 1 : 0;
    *ret = (struct sheet){worker_columns + skipped, ELEMENTSOF(worker_columns) - skipped};
    FOREACH (attempts, feed->data.workers.items, feed->data.workers.count) {
        const struct report *report = group_latest(attempts);
        const struct trail *trail = trail_of(&feed->trails, report);
        struct worker_row row = trail_row(trail, report);
        struct pen pen = add_row(ret, xstrdup(report->worker), trail, &report->measures);
        if (!feed->job)
            add_cell(&pen, group_run_address(report), NAN, TONE_PLAIN);
        add_text(&pen, report->worker, TONE_PLAIN);
        add_text(&pen, figure_outcome(report).text, sheet_tone(report));
        add_figure(&pen, row.cores, "cpu_ns");
        add_cell(&pen, NULL, row.cores, report->state == REPORT_RUNNING ? TONE_ACCENT : TONE_QUIET);
        add_figure(&pen, row.rss_bytes, "rss_bytes");
        add_figure(&pen, row.memory_peak_bytes, row.memory_peak_series);
        add_figure(&pen, row.heap_used_bytes, "heap_used_bytes");
        add_figure(&pen, row.gc_share, "gc_pause_ns");
        add_figure(&pen, row.read_bytes_per_second, "io_read_bytes");
        add_figure(&pen, row.write_bytes_per_second, "io_write_bytes");
        add_figure(&pen, row.elapsed_ms, "");
        add_figure(&pen, figure_age_ms(report->time_ms, clock_wall_ms()), "");
        add_text(&pen, report->host, TONE_QUIET);
    }
}

void sheet_filter(struct sheet *sheet, const char *text) {
    size_t kept = 0;
    FOREACH (row, sheet->items, sheet->count) {
        bool matches = false;
        for (size_t i = 0; i < sheet->column_count; i++)
            matches |= sheet->columns[i].kind == COLUMN_TEXT && strcasestr(row->cells[i].text, text);
        if (matches)
            sheet->items[kept++] = *row;
        else
            row_done(row);
    }
    sheet->count = kept;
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

void sheet_sort(struct sheet *sheet, size_t column, bool reversed) {
    struct order order = {column, sheet->columns[column].kind == COLUMN_TEXT, reversed ? -1 : 1};
    if (sheet->count > 0)
        qsort_r(sheet->items, sheet->count, sizeof(*sheet->items), compare_rows, &order);
}

void sheet_write(const struct sheet *sheet, struct buffer *out) {
    CLEANUP(text_list_done) struct text_list headings = {0};
    FOREACH (column, sheet->columns, sheet->column_count)
        if (column->kind != COLUMN_BARS)
            APPEND(&headings, xasprintf("%s%s", column->kind == COLUMN_FIGURE ? ">" : "", column->heading));
    APPEND(&headings, NULL);
    CLEANUP(grid_freep) struct grid *grid = grid_new((const char *const *)headings.items);
    FOREACH (row, sheet->items, sheet->count)
        for (size_t i = 0; i < sheet->column_count; i++)
            if (sheet->columns[i].kind != COLUMN_BARS)
                grid_add(grid, "%s", row->cells[i].text);
    grid_write(grid, out);
}
