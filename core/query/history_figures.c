#include "core/query/history_figures.h"

#include <assert.h>
#include <math.h>

#include "core/base/text.h"
#include "core/model/extremes.h"

/* Returns the index of the first point that is later than that. */
static size_t find_after(const struct history_line *line, double elapsed_ms) {
    size_t low = 0, high = line->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((double)line->items[middle].elapsed_ms > elapsed_ms)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Between two points the line is straight. A counter was 0 at the attempt's start. */
static double value_at(const struct history_line *line, bool counter, double elapsed_ms) {
    size_t after = find_after(line, elapsed_ms);
    if (line->count == 0 || elapsed_ms < 0 || (after == 0 && !counter))
        return NAN;
    struct history_point left = after > 0 ? line->items[after - 1] : (struct history_point){0};
    if ((double)left.elapsed_ms == elapsed_ms)
        return value_to_double(left.value);
    if (after == line->count)
        return NAN;
    const struct history_point *right = &line->items[after];
    double part = (elapsed_ms - (double)left.elapsed_ms) / (double)(right->elapsed_ms - left.elapsed_ms);
    double from = value_to_double(left.value), to = value_to_double(right->value);
    return from == to ? from : from * (1 - part) + to * part;
}

/* Cuts a counter's stretch to the time that its line covers. */
static struct history_stretch cut_to_line(struct history_stretch stretch) {
    const struct history_line *line = stretch.line;
    stretch.from_ms = fmax(stretch.from_ms, 0);
    stretch.to_ms =
        fmin(stretch.to_ms, line->count > 0 ? (double)line->items[line->count - 1].elapsed_ms : 0);
    return stretch;
}

static double mean_rate(const struct history_line *line, double from_ms, double to_ms) {
    if (to_ms <= from_ms)
        return NAN;
    return fmax(value_at(line, true, to_ms) - value_at(line, true, from_ms), 0) * 1000 / (to_ms - from_ms);
}

static void take(struct history_figures *figures, double figure, double elapsed_ms) {
    if (isnan(figure))
        return;
    if (isnan(figures->highest) || figure > figures->highest) {
        figures->highest = figure;
        figures->highest_ms = elapsed_ms;
    }
    figures->lowest = fmin(figures->lowest, figure);
    figures->last = figure;
}

static void take_rates(struct history_figures *figures, struct history_stretch stretch) {
    const struct history_line *line = stretch.line;
    for (size_t i = find_after(line, stretch.from_ms); i < line->count; i++) {
        double at_ms = (double)line->items[i].elapsed_ms;
        if (fmin(at_ms - stretch.from_ms, stretch.to_ms - at_ms) >= HISTORY_RATE_SPAN_MIN_MS) {
            take(figures, mean_rate(line, stretch.from_ms, at_ms), at_ms);
            stretch.from_ms = at_ms;
        }
    }
    take(figures, mean_rate(line, stretch.from_ms, stretch.to_ms), stretch.to_ms);
}

struct history_figures history_figures_of(struct history_stretch stretch) {
    assert(stretch.line);
    struct history_figures figures = {NAN, NAN, NAN, NAN};
    if (stretch.counter)
        take_rates(&figures, cut_to_line(stretch));
    FOREACH (point, stretch.line->items, stretch.counter ? 0 : stretch.line->count)
        if ((double)point->elapsed_ms >= stretch.from_ms && (double)point->elapsed_ms <= stretch.to_ms)
            take(&figures, value_to_double(point->value), (double)point->elapsed_ms);
    return figures;
}

static double highest_point(struct history_stretch stretch) {
    double highest = NAN;
    for (size_t i = find_after(stretch.line, stretch.from_ms), end = find_after(stretch.line, stretch.to_ms);
         i < end; i++)
        highest = fmax(highest, value_to_double(stretch.line->items[i].value));
    return highest;
}

double history_level(struct history_stretch stretch) {
    assert(stretch.line);
    if (stretch.counter) {
        stretch = cut_to_line(stretch);
        return mean_rate(stretch.line, stretch.from_ms, stretch.to_ms);
    }
    return fmax(highest_point(stretch), fmax(value_at(stretch.line, false, stretch.from_ms),
                                             value_at(stretch.line, false, stretch.to_ms)));
}

double history_reading(struct history_stretch stretch) {
    assert(stretch.line);
    double read = stretch.counter ? history_level(stretch) : highest_point(stretch);
    size_t after = find_after(stretch.line, stretch.to_ms);
    const struct history_point *points = stretch.line->items;
    bool still = !stretch.counter && after > 0 && after < stretch.line->count &&
                 value_compare(points[after - 1].value, points[after].value) == 0;
    return isnan(read) && still ? value_to_double(points[after].value) : read;
}

const char *history_peak_key(const char *key) {
    assert(key);
    FOREACH (each, peaked_gauges, PEAKED_GAUGES)
        if (text_equal(key, each->gauge))
            return each->peak;
    return NULL;
}

static const struct history_point *find_highest(const struct history_line *line) {
    const struct history_point *highest = NULL;
    FOREACH (point, line->items, line->count)
        if (!highest || value_compare(point->value, highest->value) > 0)
            highest = point;
    return highest;
}

bool history_find_missed_peak(const struct history *history, const struct history_line *line,
                              struct history_point *ret) {
    assert(history && line && ret);
    const char *key = history_peak_key(line->key);
    const struct history_point *highest = key ? find_highest(line) : NULL, *peak = NULL;
    FOREACH (other, history->items, highest ? history->count : 0)
        if (text_equal(other->key, key) && text_equal(other->attempt, line->attempt) &&
            text_equal(other->worker, line->worker))
            peak = find_highest(other);
    if (!peak || value_compare(peak->value, highest->value) <= 0)
        return false;
    int64_t lead_ms = peak->elapsed_ms > 0;
    *ret = (struct history_point){peak->time_ms - lead_ms, peak->elapsed_ms - lead_ms, peak->value, true};
    return true;
}
