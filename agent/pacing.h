/* How an agent with many workers keeps its cost near that of the workers that change. With up to
 * PACING_FEW_WORKERS, everything is reported and written at every report interval. */
#pragma once

#include "core/base/clock.h"
#include "core/base/macros.h"

#define PACING_FEW_WORKERS 64

/* The longest that an idle worker goes without a report, or a change waits to reach a file that lists all
 * workers. Three of these are the 30 s after which a reader takes a silent worker for lost. */
#define PACING_DELAY_MAX_NS (10 * NS_PER_S)

/* Idle workers report in one of every so many rounds. */
static inline int64_t pacing_heartbeat_rounds(size_t workers, int64_t report_interval_ns) {
    int64_t rounds = ((int64_t)workers + PACING_FEW_WORKERS - 1) / PACING_FEW_WORKERS;
    return MAX(MIN(rounds, PACING_DELAY_MAX_NS / report_interval_ns), 1);
}

struct report_counts {
    size_t news, heartbeats;
};

/* For a file that lists all workers, and so can only be written whole. Starts as {0}. */
struct pending_changes {
    size_t news;
    int64_t due_ns; /* 0 while the file lacks no report */
};

/* Notes some more reports, and returns whether the file is to be written now. */
static inline bool pacing_file_is_due(struct pending_changes *pending, struct report_counts more,
                                      size_t workers) {
    int64_t now_ns = clock_monotonic_ns();
    pending->news += more.news;
    if (!pending->due_ns && more.news + more.heartbeats > 0)
        pending->due_ns = now_ns + PACING_DELAY_MAX_NS;
    return pending->due_ns &&
           (workers <= PACING_FEW_WORKERS || pending->news >= workers / 4 || now_ns >= pending->due_ns);
}
