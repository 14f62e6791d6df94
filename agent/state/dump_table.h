/* The latest report of each attempt of each worker, in bounded space. When a worker has restarted often, its
 * oldest attempts are summed into one named "earlier", so that its totals stay exact. */
#pragma once

#include "core/model/packed_report.h"

/* Starts as {0}. */
struct roster {
    struct roster_worker *workers; /* in the order that they first reported */
};

void roster_done(struct roster *roster);

/* Takes its own reference. */
void roster_put(struct roster *roster, struct packed_report *report);

/* Brings the roster within its bounds, and adds its reports. */
void roster_collect(struct roster *roster, struct packed_list *reports);

size_t roster_count_workers(const struct roster *roster);
