/* What a reader needs to choose among thousands of journals, at a fraction of the cost of their reports. */
#pragma once

#include "agent/state/journal.h"

/* The series come last in a report, and begin like this. A quote within a text is escaped, so it cannot
 * match. */
#define JOURNAL_SERIES_START ",\"counters\":{"

struct journal_head {
    struct report *report; /* the latest, of which the series may be missing; the caller releases it */
    int64_t modified_ms;   /* the time of the file */
    int64_t age_ms;        /* of that report by the monotonic clock, or -1 (write_time.h) */
};

/* Returns -ENOENT when there is no journal, or no whole report in it. */
int journal_read_head(const char *folder, const struct journal_name *name, struct journal_head *ret);
