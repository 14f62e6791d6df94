/* Reports into the store, inside a transaction of the writer. */
#pragma once

#include "core/model/report.h"
#include "sink/store/clocks.h"

struct store_writer;

/* Saves the clocks, which date the reports that follow. The wall clock only tells whether a start lies in the
 * future. */
struct store_writer *store_writer_new(struct database *database, const struct store_clocks *clocks,
                                      int64_t wall_ms);

/* Keeps a report, unless one of its attempt with that `seq` or a higher one is there. A damaged report is
 * replaced by a repeat too. A running attempt is lost once the listening clock reaches `deadline_ms`. Returns
 * whether the report was kept. */
bool store_put(struct store_writer *writer, const struct report *report, int64_t deadline_ms);

/* Writes the runs' totals, and frees the writer. Returns whether some totals now wait for totals_upkeep.h. */
bool store_writer_finish(struct store_writer *writer);
