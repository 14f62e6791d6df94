/* What a line says of a stretch of its attempt. Times count from the attempt's start, and a figure is NAN
 * where the line has no points. A counter's figures are rates, a second. */
#pragma once

#include "core/query/history.h"

/* The kernel counts CPU by the tick, so a rate over less time than this is mostly noise. */
#define HISTORY_RATE_SPAN_MIN_MS 200

struct history_stretch {
    const struct history_line *line;
    bool counter;
    double from_ms, to_ms;
};

struct history_figures {
    double lowest, highest, last;
    double highest_ms;
};

struct history_figures history_figures_of(struct history_stretch stretch);

/* One figure for the stretch: a counter's mean rate, or the highest that a gauge's line gets, so that a spike
 * shows however coarsely it is drawn. */
double history_level(struct history_stretch stretch);

/* Likewise, but a gauge has a figure only if it was read after `from_ms`, or is known to have stood still. */
double history_reading(struct history_stretch stretch);

/* Returns the peak that belongs to a gauge, or NULL. */
const char *history_peak_key(const char *key);

/* A dump file, and history from release 0.1.0, have no samples, so only the line of a gauge's peak tells of a
 * spike. If that rises above all of `line`, which is one of `history`, this gives a point for the spike, just
 * before the first report that told of it. */
bool history_find_missed_peak(const struct history *history, const struct history_line *line,
                              struct history_point *ret);
