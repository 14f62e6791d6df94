/* A finished report as the agent hands it to its outputs: a shared layout and an array of values.
 *
 *   worker a --> values  1200  40 |  5230592 | 5230592 --+
 *   worker b --> values  9100  12 |  3145728 | 4194304 --+--> layout  cpu_ns, io_read_ops | rss_bytes | ...
 *
 * Making one copies no key and no reason, and writing one encodes none. It never changes, so any thread may
 * hold a reference. */
#pragma once

#include "core/model/layout.h"

struct packed_report {
    struct report head; /* of the measures, it has only the summaries and the programs */
    struct layout *layout;
    _Atomic unsigned references;
    bool heartbeat;   /* it says only that an idle worker is still there */
    int64_t values[]; /* a fraction is kept as the bits of its double. The head's names follow. */
};

struct packed_report *report_pack(const struct report *report);

/* The value at `index`, which belongs to `series` of the layout. */
static inline struct value packed_report_value(const struct packed_report *packed, size_t index,
                                               const struct series *series) {
    return (struct value){series->value.fractional, .integer = packed->values[index]};
}

/* Fills all the maps of `ret` but its summaries. They must be empty. */
void packed_report_unpack_series(const struct packed_report *packed, struct measures *ret);

/* Returns a whole report, for formats that need its maps. */
struct report *report_unpack(const struct packed_report *packed);

struct packed_report *packed_report_ref(struct packed_report *packed);

/* Accepts NULL. */
void packed_report_unref(struct packed_report *packed);
DEFINE_CLEANUP(struct packed_report *, packed_report_unref)

/* Starts as {0}, and holds one reference to each. Add with APPEND. */
struct packed_list {
    struct packed_report **items;
    size_t count, capacity;
};

void packed_list_done(struct packed_list *list);
