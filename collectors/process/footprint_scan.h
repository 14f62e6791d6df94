/* Works out how much shared memory and tmpfs a tree holds, away from the sampling thread.
 *
 * A file on tmpfs or a segment is the tree's for sure once a process has had it open or mapped for writing.
 * It then counts with its whole size until it is deleted. One that was written and closed between two scans
 * is recognized by its owner, its time and its size, and such files together never count for more than the
 * tree has written. Other shared mappings count by their resident pages. */
#pragma once

#include "kernel/procfs/shared_memory.h"

/* What one scan hands to the next. */
struct holdings {
    struct memory_objects objects; /* sorted; the `writable` ones are the tree's for sure */
    int64_t sure_bytes, inferred_bytes;
    int64_t mapped_bytes;   /* in the other shared mappings, as far as that was measured */
    int64_t unlisted_bytes; /* an estimate for the files that a listing did not reach */
    bool growing;           /* the sure ones had grown */
    uid_t owner;            /* of the tree's processes when there last were any; -1 for anyone */

    /* A file can be finished just after a listing, so each write has two listings in which to find it. */
    int64_t written_bytes,
        carried_bytes; /* that no file explains: since the last listing, and the one before */
    int64_t listed_s, listed_before_s;
};

struct scan {
    struct holdings holdings;
    int64_t new_writes_bytes;  /* since the last scan, that reached no disk */
    int64_t new_faults_bytes;  /* since then, in processes that have ended */
    int64_t host_growth_bytes; /* of the host's shared memory since then */
    bool may_walk_pages;

    /* The results. */
    int64_t shared_bytes;
    int64_t spike_bytes;       /* what a file may have grown by before it was deleted */
    int64_t file_length_bytes; /* of all the mapped files on disk, or -1 */
    const char *approximate;   /* why `shared_bytes` is only a bound, or NULL */
    int64_t cost_ns;

    size_t count;
    struct scanned_process {
        pid_t pid, thread;
        int64_t shared_bytes;
    } processes[];
};

/* For offload_start. */
void scan_run(void *argument);
void scan_free(void *argument);
