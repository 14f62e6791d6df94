/* How much private memory is counted more than once, because a fork shows its parent's pages as its own.
 *
 * Only smaps_rollup tells exactly, and it is slow. But a page stops being common only through a page fault or
 * by being freed, and both are counted for free. For example, a process has 200 MiB:
 *
 *   event                                   sum  duplicates  doubt  footprint
 *   it forks a child                        400         200      0  200
 *   the child takes 50 MiB of page faults   400         150     50  between 200 and 250
 *   smaps_rollup shows 20 MiB were copied   400         180      0  220
 *
 * So smaps_rollup is read only while the doubt is large, and within a time budget. */
#pragma once

#include "collectors/process/footprint_sums.h"

struct copies;

struct duplicates {
    int64_t bytes;       /* at least this much is counted again */
    int64_t doubt_bytes; /* and perhaps this much more */
    bool awaited;        /* a reading is to come, so ask again at the next sample */
    int64_t gain_bytes;  /* what a reading in this sample added to `bytes` */
};

struct copies *copies_new(void);
void copies_free(struct copies *copies);

/* Takes in a sample at which the tree has changed, before each process's `last` figures are renewed. */
void copies_follow(struct copies *copies, const struct snapshot *snapshot, const struct footprint_sums *sums);
void copies_forget(struct copies *copies, const struct process *process);

/* Starts or collects a reading, where one is due. It comes sooner if the private memory may be above
 * `peak_bytes`. */
struct duplicates copies_count(struct copies *copies, const struct snapshot *snapshot,
                               const struct footprint_sums *sums, int64_t peak_bytes);
