/* The points of one line of a chart. */
#pragma once

#include "core/format/html/rows.h"
#include "core/query/history.h"

/* How finely a line is drawn. A line is cut into `slices` of time, and so is the part of it between `from_ms`
 * and `to_ms`, which the reader has zoomed to. A gauge keeps its highest and its lowest point in each slice.
 * With no slices, every point is kept. */
struct chart_resolution {
    int slices;
    int64_t from_ms, to_ms;
};

struct chart_line {
    const struct view_row *worker;
    const char *key;
    bool rate; /* the key is a counter's, and each point has the mean a second since the point before */
    double scale;
};

/* The attempts of a worker that are drawn: the last 100, and the one that holds its peak. Free `ret` with
 * report_view_done. */
void chart_attempts(const struct view_row *worker, struct report_list *ret);

/* Appends a "stretches" member, with a list of points for each attempt. A gauge reaches the peak that the
 * attempt's report states, whatever the history has. */
void chart_put_stretches(const struct chart_line *line, const struct history *history,
                         struct chart_resolution resolution, struct buffer *out);

/* When the attempt started, counted back from its report by the monotonic clock. */
double chart_start_ms(const struct report *report);
