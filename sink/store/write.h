/* Reports into the store. Each of these runs inside a transaction of the writer. */
#pragma once

#include "core/model/report.h"
#include "sink/store/database.h"

/* Moves the sink's clock on, and returns it. */
int64_t store_advance_clock(struct database *database, int64_t by_ms);

/* When the last running attempt would be lost, by the sink's clock. */
int64_t store_last_deadline_ms(struct database *database);

/* Keeps a report, unless one of its attempt with that `seq` or a higher one is there. If it is running, it is
 * lost at `deadline_ms` on the sink's clock. Returns whether it was kept. */
bool store_put(struct database *database, const struct report *report, int64_t deadline_ms, int64_t wall_ms);
