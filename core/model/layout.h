/* What the reports of many workers have in common: which counters, gauges and peaks they hold, and the
 * reasons and help texts that go with them. Equal layouts are one object. Safe from any thread. */
#pragma once

#include "core/model/report.h"

struct layout {
    struct measures shape; /* without summaries or programs; of its values, only `fractional` counts */
    size_t value_count;    /* of the counters, the gauges and the peaks, in that order */

    /* The shape as JSON, with a NUL where each value goes. Its first writer makes it. */
    char *_Atomic json;
};

/* The layout of these measures, whose text must be interned, as that of any map is. */
struct layout *layout_get(const struct measures *measures);

/* Fills the empty maps of `ret` with the layout's keys and texts. Leaves its summaries alone. */
void layout_copy_shape(const struct layout *layout, struct measures *ret);

void layout_release(struct layout *layout);
