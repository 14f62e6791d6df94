/* Notes when the footprint was at its highest, and which program held most of it. */
#pragma once

#include "collectors/programs/record_table.h"
#include "core/model/report.h"

struct peak_holder {
    struct memory_peak peak;
    int64_t seen_bytes;      /* the worker's peak at the sample before */
    int64_t explained_bytes; /* and when `peak` was noted */
    bool provisional;        /* records had yet to settle then */
};

/* Call it before the ended records are settled. */
void peak_holder_sample(struct peak_holder *holder, const struct record_table *table,
                        const struct snapshot *snapshot);
