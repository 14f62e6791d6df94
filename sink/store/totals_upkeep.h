/* The writer's work on kept totals between pushes: it sums the runs whose totals were withdrawn, and finds
 * the next deadline of those that are about to go out of date. Each of these runs inside a transaction. */
#pragma once

#include "sink/store/database.h"

/* Works on the runs that are due until the monotonic clock passes `until_ns`, but on one at least. Returns
 * the last of those runs, or 0 if none was due. */
int64_t totals_upkeep_step(struct database *database, int64_t until_ns);

/* Leaves the run without kept totals until its next report. For a run in which SQLite found corruption. */
void totals_upkeep_give_up(struct database *database, int64_t run);

/* For a listening clock that was set back, which makes lost attempts run again. */
void totals_upkeep_withdraw_all(struct database *database);
