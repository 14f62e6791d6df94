/* The data of the page's comparison of two runs, as web/lists.d.ts declares it. */
#pragma once

#include "core/analysis/run_profile.h"
#include "core/query/run_record.h"

struct compared_run {
    const struct run_record *record;   /* NULL for the first side, if a run is shown alone */
    const struct report_list *reports; /* NULL if only the summary is left */
};

/* Appends members to an open JSON object. With the reports of both runs, the figures and the causes are those
 * of `diff`. Otherwise the causes come from the summaries, as those of a marked run do. */
void comparison_view_put(const struct compared_run *a, const struct compared_run *b, struct buffer *out);
