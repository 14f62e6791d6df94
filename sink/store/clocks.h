/* The store's two clocks. Both count time in which a sink ran, so no step of the wall clock moves them. */
#pragma once

#include "sink/store/database.h"

struct store_clocks {
    int64_t uptime_ms;    /* dates runs: for retention, the metrics window and forwarding */
    int64_t listening_ms; /* finds lost workers, and so stands still while pushes cannot be stored */
};

/* Returns false if the row was damaged. The clocks are then set back to values that the runs support, so
 * that nothing expires early. */
bool store_clocks_load(struct database *database, struct store_clocks *ret);

/* Always changes the row, so that even a commit of nothing but repeats ends in a sync. */
void store_clocks_save(struct database *database, const struct store_clocks *clocks);

/* The listening clock, as this transaction sees it. */
int64_t store_listening_ms(struct database *database);
