#include "core/format/html/chart_points.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/format/json/parts.h"
#include "core/query/history_figures.h"

#define ATTEMPTS_MAX 100

struct points {
    struct point {
        double elapsed_ms, value;
    } * items;
    size_t count, capacity;
};

/* One attempt's part of a line. Its times count back from its last point by the monotonic clock, so a step of
 * the wall clock folds no line. */
struct stretch {
    double start_ms;
    double slice_ms, zoomed_slice_ms;
    struct chart_resolution resolution;
    struct buffer *out;
};

static void points_done(struct points *points) {
    free(points->items);
}

double chart_start_ms(const struct report *report) {
    assert(report);
    return (double)report->time_ms - figure_elapsed_ms(report);
}

void chart_attempts(const struct view_row *worker, struct report_list *ret) {
    assert(worker && ret);
    const struct report *peak = view_row_peak_attempt(worker);
    FOREACH (report, worker->attempts.items, worker->attempts.count)
        if (report_end - report <= ATTEMPTS_MAX || *report == peak)
            APPEND(ret, *report);
}

static void put_point(const struct stretch *stretch, struct point point) {
    if (!isfinite(point.value))
        return;
    json_put_comma(stretch->out);
    /* An amount of bytes keeps every digit, so that a legend rounds it as a tile does. */
    int digits = fabs(point.value) < 1e15 && point.value == floor(point.value) ? 15 : 6;
    buffer_printf(stretch->out, "[%.0f,%.*g]", stretch->start_ms + point.elapsed_ms, digits, point.value);
}

static double next_multiple(double ms, double of_ms) {
    return of_ms > 0 ? (floor(ms / of_ms) + 1) * of_ms : ms;
}

/* The lines of an attempt share their slices, so that they can be stacked. A slice that starts before the
 * zoomed part ends where that begins. */
static double slice_end_ms(const struct stretch *stretch, double elapsed_ms) {
    double from_ms = (double)stretch->resolution.from_ms - stretch->start_ms;
    double to_ms = (double)stretch->resolution.to_ms - stretch->start_ms;
    if (elapsed_ms < from_ms)
        return fmin(next_multiple(elapsed_ms, stretch->slice_ms), from_ms);
    return next_multiple(elapsed_ms, elapsed_ms < to_ms ? stretch->zoomed_slice_ms : stretch->slice_ms);
}

/* A counter was 0 at the report before the one that it first appears in, or else at the attempt's start. */
static double find_zero_ms(const struct history *history, const struct history_line *line) {
    const struct history_line *first = line;
    while (first > history->items && text_equal(first[-1].attempt, line->attempt) &&
           text_equal(first[-1].worker, line->worker))
        first--;
    int64_t zero_ms = 0;
    FOREACH (point, first->items, first->count)
        if (!point->sampled && point->elapsed_ms < line->items[0].elapsed_ms)
            zero_ms = point->elapsed_ms;
    return (double)zero_ms;
}

/* Each point has the mean since the one before it. The first marks the start, and repeats the second. */
static void put_rates(const struct stretch *stretch, const struct history_line *line, double from_ms,
                      double scale) {
    const struct history_point *last = &line->items[line->count - 1];
    struct value from = {0};
    bool begun = false;
    FOREACH (point, line->items, line->count) {
        double at_ms = (double)point->elapsed_ms, span_ms = at_ms - from_ms;
        bool early = fmin(span_ms, (double)last->elapsed_ms - at_ms) < HISTORY_RATE_SPAN_MIN_MS ||
                     at_ms < slice_end_ms(stretch, from_ms);
        if (span_ms <= 0 || (point != last && early))
            continue;
        double rate = fmax(value_to_double(value_subtract(point->value, from)), 0) * (scale * 1000 / span_ms);
        if (!begun)
            put_point(stretch, (struct point){from_ms, rate});
        put_point(stretch, (struct point){at_ms, rate});
        begun = true;
        from_ms = at_ms;
        from = point->value;
    }
}

/* The first and the last point are always kept. */
static void put_levels(const struct stretch *stretch, const struct points *points) {
    for (size_t first = 0, end; first < points->count; first = end) {
        const struct point *items = points->items;
        double end_ms = slice_end_ms(stretch, items[first].elapsed_ms);
        size_t low = first, high = first;
        for (end = first + 1; first > 0 && end + 1 < points->count && items[end].elapsed_ms < end_ms; end++) {
            low = items[end].value < items[low].value ? end : low;
            high = items[end].value > items[high].value ? end : high;
        }
        put_point(stretch, items[MIN(low, high)]);
        if (low != high)
            put_point(stretch, items[MAX(low, high)]);
    }
}

/* The peak that the page states for this gauge, or NAN. */
static double stated_peak(const struct report *report, const struct chart_line *line) {
    struct memory_figure memory = figure_memory_peak(&report->measures);
    if (text_equal(line->key, view_row_memory_gauge(line->worker)) &&
        memory.basis == line->worker->memory.basis)
        return memory.bytes;
    const char *labels = text_after(line->key, "gpu_memory_bytes");
    CLEANUP_FREE char *peak = labels ? xasprintf("gpu_memory_peak_bytes%s", labels) : NULL;
    return peak ? figure_of(&report->measures.peaks, peak) : NAN;
}

static void insert(struct points *points, struct point added) {
    APPEND(points, added);
    size_t i = points->count - 1;
    for (; i > 0 && points->items[i - 1].elapsed_ms >= added.elapsed_ms; i--)
        points->items[i] = points->items[i - 1];
    points->items[i] = added;
}

/* A peak that no history dates goes beside the highest point. */
static void add_peak(struct points *points, const struct report *report, const struct chart_line *line) {
    struct point highest = {figure_elapsed_ms(report), -INFINITY};
    FOREACH (point, points->items, points->count)
        highest = point->value > highest.value ? *point : highest;
    double peak = stated_peak(report, line);
    if (peak > highest.value)
        insert(points, (struct point){fmax(highest.elapsed_ms - 1, 0), peak});
}

static const struct history_line *find_line(const struct history *history, const struct report *report,
                                            const char *key) {
    FOREACH (line, history->items, history->count)
        if (line->count > 0 && text_equal(line->attempt, report->attempt) && text_equal(line->key, key) &&
            text_equal(line->worker, report->worker))
            return line;
    return NULL;
}

static void put_stretch(struct stretch stretch, const struct chart_line *drawn, const struct report *report,
                        const struct history *history) {
    const struct history_line *line = find_line(history, report, drawn->key);
    const struct history_point *last = line ? &line->items[line->count - 1] : NULL;
    stretch.start_ms = last ? (double)last->time_ms - (double)last->elapsed_ms : chart_start_ms(report);
    if (drawn->rate) {
        if (line)
            put_rates(&stretch, line, find_zero_ms(history, line), drawn->scale);
        return;
    }
    CLEANUP(points_done) struct points points = {0};
    if (line)
        FOREACH (point, line->items, line->count)
            APPEND(&points, (struct point){(double)point->elapsed_ms, value_to_double(point->value)});
    struct history_point spike;
    if (line && history_find_missed_peak(history, line, &spike))
        insert(&points, (struct point){(double)spike.elapsed_ms, value_to_double(spike.value)});
    add_peak(&points, report, drawn);
    put_levels(&stretch, &points);
}

void chart_put_stretches(const struct chart_line *line, const struct history *history,
                         struct chart_resolution resolution, struct buffer *out) {
    assert(line && history && out);
    struct stretch stretch = {.resolution = resolution, .out = out};
    if (resolution.slices > 0) {
        /* A slice of a gauge has two points, and one of a counter has one. */
        double slices = resolution.slices * (line->rate ? 2 : 1);
        stretch.slice_ms = line->worker->of[ROW_ELAPSED_MS] / slices;
        stretch.zoomed_slice_ms =
            fmin(((double)resolution.to_ms - (double)resolution.from_ms) / slices, stretch.slice_ms);
    }
    CLEANUP(report_view_done) struct report_list attempts = {0};
    chart_attempts(line->worker, &attempts);
    buffer_puts(out, ",\"stretches\":[");
    FOREACH (report, attempts.items, attempts.count) {
        size_t length = out->length;
        json_put_comma(out);
        buffer_putc(out, '[');
        put_stretch(stretch, line, *report, history);
        if (out->data[out->length - 1] == '[')
            buffer_truncate(out, length);
        else
            buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}
