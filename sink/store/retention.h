/* Drops whole runs, the one heard from longest ago first. A run with a running attempt is never dropped, and
 * the run heard from last is never dropped for size. A run's records (records.h) stay until they pass an
 * age of their own. In a store that is too large, those of dropped runs keep a twentieth of the size. */
#pragma once

#include "sink/store/database.h"

struct retention {
    int64_t age_ns, size_bytes, record_age_ns; /* 0 for no limit */
};

enum retention_outcome {
    RETENTION_DONE,
    RETENTION_MORE,  /* call again soon */
    RETENTION_STUCK, /* the store is over its size, and no run may go */
};

/* Starts as {0}. */
struct retention_progress {
    bool failed; /* set by the caller after a step that failed: the next one then makes no new records */
    int64_t run; /* after a step that failed, the run that it was dropping, or 0 */
    struct {
        int64_t *items;
        size_t count, capacity;
    } skipped; /* for the caller to add to and to free: runs that SQLite cannot delete */
};

/* Works inside a transaction of the writer until the monotonic clock passes `until_ns`, but does at least a
 * little. A large run is taken apart over many steps, and readers lose all of it at the first. */
enum retention_outcome retention_step(struct database *database, const struct retention *retention,
                                      int64_t uptime_ms, int64_t until_ns,
                                      struct retention_progress *progress);
