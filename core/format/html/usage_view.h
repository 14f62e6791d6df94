/* The data of the page's usage view, as web/lists.d.ts declares it. */
#pragma once

#include "core/query/usage_table.h"

struct usage_view {
    const char *search; /* a part of a row's name, in any case; NULL for all */
    const char *order;  /* "name", "runs" or a field of run_usage, after a '-' if it falls; NULL keeps it */
    size_t page;        /* from 1; 0 is the first too */
};

/* Appends members to an open JSON object: one page of the rows that match, and the sum of all that do.
 * Returns -EINVAL for a bad order. */
int usage_view_put(const struct usage_table *table, const struct usage_view *view, struct buffer *out,
                   struct error *error);
