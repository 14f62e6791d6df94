/* The latest report of each attempt of each worker, in bounded space. When a worker has restarted often, its
 * oldest attempts are summed into one named "earlier", so that its totals stay exact. */
#pragma once

#include "core/base/buffer.h"
#include "core/model/packed_report.h"

/* Starts as {0}. */
struct dump_table {
    struct dump_table_worker *workers; /* in the order that they first reported */
    struct buffer key;                 /* of the last lookup */
};

void dump_table_done(struct dump_table *table);

/* Takes its own reference. */
void dump_table_put(struct dump_table *table, struct packed_report *report);

/* Brings the table within its bounds, and adds its reports. */
void dump_table_collect(struct dump_table *table, struct packed_list *reports);

size_t dump_table_count_workers(const struct dump_table *table);
