/* Which charts the web page has, and their points. The web page only draws them; web/view.d.ts gives the
 * shape. */
#pragma once

#include "core/model/report.h"
#include "core/query/history.h"

#define CHART_LINES_MAX 8

struct chart_source {
    /* Returns a history with at least these keys of this worker, which holds until the next call. */
    const struct history *(*load)(struct chart_source *source, const char *worker,
                                  const struct text_list *keys);
};

/* Appends a "charts" member for one worker's attempts, which are in the order that they started. */
void html_put_worker_charts(const struct report_list *attempts, struct chart_source *source,
                            struct buffer *out);

/* Appends a "charts" member that sets workers side by side. */
void html_put_run_charts(const struct report_list *const *workers, size_t count, struct chart_source *source,
                         struct buffer *out);
