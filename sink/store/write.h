/* Reports into the store, inside a transaction of the writer. */
#pragma once

#include "core/model/report.h"
#include "sink/store/database.h"

struct arrival {
    int64_t uptime_ms;
    int64_t deadline_ms; /* a running attempt is lost once the listening clock reaches this */
    int64_t wall_ms;     /* only to tell whether a start lies in the future */
};

/* Keeps a report, unless one of its attempt with that `seq` or a higher one is there. A damaged report is
 * replaced by a repeat too. Returns whether the report was kept. */
bool store_put(struct database *database, const struct report *report, const struct arrival *arrival);
