/* One run as the web page shows it: rows, findings, sections and charts as JSON. web/view.d.ts gives the
 * shape. The web page that reads it comes from the same program, so the shape is free to change. */
#pragma once

#include "core/format/html/charts.h"

struct view_scope {
    bool overview;      /* the run's totals and a row for each worker */
    bool details;       /* each worker's own view */
    const char *worker; /* if not NULL, the details and findings of this one alone */
    size_t charted_max; /* how many details have charts; workers with findings come first */
};

/* `run` is every report of one run, and is not empty. */
void html_write_view(const struct report_list *run, const struct view_scope *scope,
                     struct chart_source *source, struct buffer *out);
