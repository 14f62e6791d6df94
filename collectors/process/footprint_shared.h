/* Decides when a tree's shared memory and files on tmpfs are worth a scan, and keeps the last result. */
#pragma once

#include "collectors/process/footprint_sums.h"

/* Most workers never need more than this. */
struct shared_watch {
    struct shared_scans *scans; /* NULL while no scan is wanted, and the last one found nothing */

    /* At the last scan, or at the first sample. */
    int64_t host_bytes, mapped_bytes, file_bytes, cpu_ns, written_bytes, time_s;

    int64_t unseen_bytes; /* page faults since then, in processes that have ended */
};

struct shared_figures {
    int64_t bytes;
    int64_t spike_bytes;     /* how far it may have risen since the scan before, and fallen again */
    int64_t file_bytes;      /* resident pages of mapped files on disk, at most */
    const char *approximate; /* why `bytes` is only a bound, or NULL */
    bool awaited;            /* a scan is to come, so ask again at the next sample */
};

/* `earlier_bytes` is what the tree held when the agent before this one stopped. The first scan looks for it.
 */
void shared_watch_init(struct shared_watch *watch, int64_t started_ms, int64_t earlier_bytes);
void shared_watch_done(struct shared_watch *watch);

/* Starts or collects a scan, where one is due. */
struct shared_figures shared_watch_sample(struct shared_watch *watch, const struct snapshot *snapshot,
                                          const struct footprint_sums *sums, bool first);
