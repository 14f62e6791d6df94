/* One run as the web page shows it: rows, findings, panels and charts as JSON. web/view.d.ts gives the shape.
 * The web page that reads it comes from the same program, so the shape is free to change. */
#pragma once

#include "core/format/html/charts.h"

/* What a reader has asked a sink for. The answer's size does not grow with the run. */
struct view_request {
    const char *worker;         /* its view, or NULL for the run's */
    const char *search, *order; /* for the table of workers; see view_rows_search */
    size_t page;                /* of that table, from 1; past the end, the last */
    size_t findings_of_a_kind;
    int64_t from_ms, to_ms; /* the time that the charts are zoomed to, or 0 */
};

/* `run` is every report of one run, and is not empty. The request's worker is among them. */
void html_write_view(const struct report_list *run, const struct view_request *request,
                     struct chart_source *source, struct buffer *out);

/* The run's view and every worker's, whole, for a saved page. `charted_max` of the workers have charts: those
 * with findings, then the largest, then by name. */
void html_write_saved_view(const struct report_list *run, size_t charted_max, struct chart_source *source,
                           struct buffer *out);
