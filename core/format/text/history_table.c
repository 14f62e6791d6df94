#include "core/format/text/history_table.h"

#include <assert.h>

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/text/grid.h"
#include "core/format/text/local_time.h"
#include "core/format/text/quantity.h"
#include "core/format/text/sparkline.h"
#include "core/model/key.h"
#include "core/query/history_figures.h"

#define BARS 30

/* Points that are closer than this share a row. A spike between two samples is dated just before the second.
 */
#define ROW_SPAN_MIN_MS 3

/* The lines of one attempt that are shown. Starts as {0}. */
struct shown {
    struct history_stretch *items;
    size_t count, capacity;
};

static void shown_done(struct shown *shown) {
    free(shown->items);
}

static void choose_lines(const struct attempt_history *attempt, const struct text_list *keys, double from_ms,
                         double to_ms, struct shown *ret) {
    CLEANUP_FREE bool *taken = xcalloc(attempt->lines.count, sizeof(*taken));
    FOREACH (key, keys->items, keys->count) {
        for (size_t i = 0; i < attempt->lines.count; i++) {
            const struct history_line *line = &attempt->lines.items[i];
            if (!key_has_name(line->key, *key) || TAKE_VALUE(taken[i], true))
                continue;
            bool counter = attempt_history_kind(attempt, line->key) == SERIES_COUNTER;
            APPEND(ret, (struct history_stretch){line, counter, from_ms, to_ms});
        }
    }
}

/* Times count back from the latest report by the monotonic clock, so a step of the wall clock folds no line.
 */
static double find_origin_ms(const struct attempt_history *attempt) {
    return (double)attempt->report->time_ms - figure_elapsed_ms(attempt->report);
}

static struct local_time_text show_time(double time_ms, enum local_time_form form) {
    return local_time_show(value_to_integer(value_real(time_ms)), form);
}

static void add_figure(struct grid *grid, const char *mark, const struct history_stretch *stretch,
                       double figure) {
    const char *key = stretch->line->key;
    CLEANUP_FREE char *name = key_name(key);
    if (!isfinite(figure))
        grid_add(grid, GRID_ABSENT);
    else if (stretch->counter && text_equal(name, "cpu_ns"))
        grid_add(grid, "%s%.2f cores", mark, figure / NS_PER_S);
    else if (stretch->counter && text_ends_with(name, "_ns"))
        grid_add(grid, "%s%.1f%%", mark, figure * 100 / NS_PER_S);
    else
        grid_add(grid, "%s%s%s", mark,
                 quantity_show(key, figure == trunc(figure) && fabs(figure) < 1e15
                                        ? value_integer((int64_t)figure)
                                        : value_real(figure))
                     .text,
                 stretch->counter ? "/s" : "");
}

static void add_sparkline(struct grid *grid, struct history_stretch stretch) {
    double levels[BARS], from_ms = stretch.from_ms, span_ms = stretch.to_ms - stretch.from_ms;
    for (int i = 0; i < BARS; i++) {
        stretch.from_ms = from_ms + span_ms * i / BARS;
        stretch.to_ms = from_ms + span_ms * (i + 1) / BARS;
        levels[i] = history_level(stretch);
    }
    CLEANUP_FREE char *bars = sparkline_draw(levels, BARS);
    grid_add(grid, "%s", bars);
}

static void add_series(struct grid *grid, const struct attempt_history *attempt,
                       const struct history_stretch *stretch) {
    const struct measures *measures = &attempt->report->measures;
    const char *key = stretch->line->key, *peak = history_peak_key(key);
    struct history_figures figures = history_figures_of(*stretch);
    const char *mark = figure_note(&measures->approximate, key) ? "~" : "";
    bool is_peak = peak && figures.highest == figure_of(&measures->peaks, peak);
    grid_add(grid, "%s", key);
    add_sparkline(grid, *stretch);
    add_figure(grid, mark, stretch, figures.last);
    add_figure(grid, mark, stretch, figures.lowest);
    add_figure(grid, is_peak ? figure_mark(measures, peak) : mark, stretch, figures.highest);
    grid_add(grid, "%s",
             figures.highest > figures.lowest
                 ? show_time(find_origin_ms(attempt) + figures.highest_ms, LOCAL_TIME_SECONDS).text
                 : GRID_ABSENT);
}

static const char *const headings[] = {"WORKER",  "STATE",    "SERIES",     "HISTORY", ">LAST",
                                       ">LOWEST", ">HIGHEST", "HIGHEST AT", NULL};
#define HEADINGS_OF_ATTEMPT 2

/* `report` may stand for several attempts. */
static void write_heading(const struct report *report, bool alone, double from_ms, double to_ms,
                          struct buffer *out) {
    CLEANUP_FREE char *run = text_make_printable(group_run_address(report));
    CLEANUP_FREE char *worker = text_make_printable(xstrdup(report->worker));
    buffer_printf(out, "Job %s", run);
    if (alone)
        buffer_printf(out, ", worker %s: %s after %s", worker, figure_outcome(report).text,
                      units_duration(figure_elapsed_ms(report) * NS_PER_MS).text);
    buffer_printf(out, "\nFrom %s to %s; a bar is %s\n\n", show_time(from_ms, LOCAL_TIME_SECONDS).text,
                  show_time(to_ms, LOCAL_TIME_SECONDS).text,
                  units_duration((to_ms - from_ms) * NS_PER_MS / BARS).text);
}

void history_table_write(const struct attempt_histories *attempts, const struct text_list *keys,
                         struct buffer *out) {
    assert(attempts && attempts->count > 0 && keys && out);
    double from_ms = INFINITY, to_ms = -INFINITY;
    FOREACH (attempt, attempts->items, attempts->count) {
        from_ms = fmin(from_ms, find_origin_ms(attempt));
        to_ms = fmax(to_ms, find_origin_ms(attempt) + (double)attempt_history_end_ms(attempt));
    }
    bool alone = attempts->count == 1;
    write_heading(attempts->items->report, alone, from_ms, to_ms, out);
    CLEANUP(grid_freep) struct grid *grid = grid_new(headings + (alone ? HEADINGS_OF_ATTEMPT : 0));
    FOREACH (attempt, attempts->items, attempts->count) {
        CLEANUP(shown_done) struct shown shown = {0};
        choose_lines(attempt, keys, from_ms - find_origin_ms(attempt), to_ms - find_origin_ms(attempt),
                     &shown);
        FOREACH (stretch, shown.items, shown.count) {
            if (!alone) {
                grid_add(grid, "%s", attempt->report->worker);
                grid_add(grid, "%s", figure_outcome(attempt->report).text);
            }
            add_series(grid, attempt, stretch);
        }
    }
    grid_write(grid, out);
}

/* Starts as {0}. */
struct moments {
    double *items;
    size_t count, capacity;
};

static int compare_moments(const void *left, const void *right) {
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Lists the times of the rows. The first item is not a row: it is when the first row's interval began. */
static void list_moments(const struct shown *shown, double from_ms, struct moments *ret) {
    APPEND(ret, -1);
    FOREACH (stretch, shown->items, shown->count) {
        FOREACH (point, stretch->line->items, stretch->line->count) {
            if ((double)point->elapsed_ms >= from_ms)
                APPEND(ret, (double)point->elapsed_ms);
            else
                ret->items[0] = fmax(ret->items[0], (double)point->elapsed_ms);
        }
    }
    qsort(ret->items, ret->count, sizeof(*ret->items), compare_moments);
    size_t kept = 1;
    for (size_t i = 1; i < ret->count; i++)
        if (i + 1 == ret->count || ret->items[i + 1] - ret->items[i] >= ROW_SPAN_MIN_MS)
            ret->items[kept++] = ret->items[i];
    ret->count = kept;
}

static struct grid *new_grid_of_samples(const struct shown *shown) {
    CLEANUP(text_list_done) struct text_list names = {0};
    text_list_add(&names, "TIME");
    text_list_add(&names, ">TO END");
    FOREACH (stretch, shown->items, shown->count)
        APPEND(&names, text_make_printable(xasprintf(">%s", stretch->line->key)));
    APPEND(&names, NULL);
    return grid_new((const char *const *)names.items);
}

static void write_samples(const struct attempt_history *attempt, const struct shown *shown, double from_ms,
                          double to_ms, struct buffer *out) {
    struct moments moments = {0};
    list_moments(shown, from_ms, &moments);
    CLEANUP(grid_freep) struct grid *grid = new_grid_of_samples(shown);
    FOREACH (moment, moments.items + 1, moments.count - 1) {
        grid_add(grid, "%s", show_time(find_origin_ms(attempt) + *moment, LOCAL_TIME_MILLISECONDS).text);
        grid_add(grid, "%.2f s", (to_ms - *moment) / 1000);
        FOREACH (stretch, shown->items, shown->count)
            add_figure(grid, "", stretch,
                       history_reading(
                           (struct history_stretch){stretch->line, stretch->counter, moment[-1], *moment}));
    }
    grid_write(grid, out);
    free(moments.items);
}

void history_table_write_tail(const struct attempt_history *attempt, const struct text_list *keys,
                              int64_t tail_ms, struct buffer *out) {
    assert(attempt && keys && out);
    const struct report *report = attempt->report;
    double to_ms = (double)attempt_history_end_ms(attempt), from_ms = fmax(to_ms - (double)tail_ms, 0);
    CLEANUP(shown_done) struct shown shown = {0};
    choose_lines(attempt, keys, from_ms, to_ms, &shown);
    write_heading(report, true, find_origin_ms(attempt) + from_ms, find_origin_ms(attempt) + to_ms, out);
    CLEANUP(grid_freep) struct grid *grid = grid_new(headings + HEADINGS_OF_ATTEMPT);
    FOREACH (stretch, shown.items, shown.count)
        add_series(grid, attempt, stretch);
    grid_write(grid, out);
    buffer_putc(out, '\n');
    write_samples(attempt, &shown, from_ms, to_ms, out);
    if (report->state == REPORT_LOST)
        buffer_puts(
            out, "\nNo last report has come: the agent died too, or cannot deliver. What happened after the "
                 "last row is not known.\n");
}
