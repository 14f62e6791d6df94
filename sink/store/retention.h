/* Drops whole runs, the one heard from longest ago first. A run with a running attempt is never dropped, and
 * the run heard from last is never dropped for size. */
#pragma once

#include "sink/store/database.h"

struct retention {
    int64_t age_ns, size_bytes; /* 0 for no limit */
};

enum retention_outcome {
    RETENTION_DONE,
    RETENTION_MORE,  /* call again soon */
    RETENTION_STUCK, /* the store is over its size, and no run may go */
};

/* Does a few milliseconds' work inside a transaction of the writer, so that pushes flow while a large run is
 * taken apart. Readers lose the whole run at the first step. */
enum retention_outcome retention_step(struct database *database, const struct retention *retention,
                                      int64_t wall_ms);
