/* The workers that one round of forwarding looks at, as they were at one moment. */
#pragma once

#include "core/analysis/group.h"
#include "sink/store/scan.h"

/* Starts as {0}. */
struct forward_snapshot {
    struct scan *scan; /* holds the reports */
    struct group_list workers;
    struct series_map positions; /* a worker's identity -> its index */
    struct run_position next;    /* where the next snapshot goes on */
    bool partial;                /* more runs were waiting than one snapshot takes */
};

void forward_snapshot_done(struct forward_snapshot *snapshot);

/* Takes the runs with a worker that was running in `earlier`, which may have been lost since, and a bounded
 * batch of the others that come after `after`. No commit to come may be dated before `settled_ms`. Reports
 * are chosen as by scan_collect, so that a sum over the workers is right. Their samples are as peaks.h says,
 * with this `since_ms`. Call forward_snapshot_done whatever it returned. */
int forward_snapshot_take(struct database *database, struct run_position after, int64_t settled_ms,
                          int64_t since_ms, const struct forward_snapshot *earlier,
                          struct forward_snapshot *ret, struct error *error);

/* The attempts of the same worker in this snapshot, or NULL. */
const struct report_list *forward_snapshot_find(const struct forward_snapshot *snapshot,
                                                const struct report_list *attempts);
