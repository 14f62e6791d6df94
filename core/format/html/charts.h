/* Which charts the web page has, and their lines. The web page only draws them; web/view.d.ts gives the
 * shape. Each function appends charts to an array that is open. */
#pragma once

#include "core/format/html/chart_points.h"

#define CHART_LINES_MAX 8

struct chart_source {
    /* Returns a history with at least these keys of this worker, which holds until the next call. */
    const struct history *(*load)(struct chart_source *source, const char *worker,
                                  const struct text_list *keys);
};

/* The part of the view that a chart stands in. */
enum chart_place {
    PLACE_TOP,
    PLACE_MEMORY,
    PLACE_IO,
    PLACE_GPU,
    PLACE_MORE,
    PLACE_ANY,
};

/* The charts of one worker that stand in this place. */
void html_put_worker_charts(const struct view_row *worker, enum chart_place place,
                            struct chart_source *source, struct chart_resolution resolution,
                            struct buffer *out);

/* A chart with a line for each worker. `figure` is ROW_MEMORY_PEAK_BYTES or ROW_CPU_NS, and the caption says
 * how the workers were chosen. */
void html_put_run_chart(const struct row_choice *workers, enum row_figure figure, const char *caption,
                        struct chart_source *source, struct chart_resolution resolution, struct buffer *out);
