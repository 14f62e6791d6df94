/* One process of a tree, and how it is read from /proc. */
#pragma once

#include <uthash.h>

#include "agent/tree/ledger.h"
#include "kernel/procfs/parse.h"

struct member {
    struct process process;
    struct tree *tree;
    int64_t faults, faults_at_high_water;

    bool stale;  /* read all its files at the next sample, whether it has run or not */
    bool gone;   /* reaped */
    bool listed; /* collectors have been shown it, and not yet told to forget it */
    bool muted;  /* it belongs to a `proctally run`, and is followed only to keep its usage out */

    bool had_children; /* it has reaped a child, or may be about to */
    bool ignores_children;
    bool discards_children; /* it ignored them at the sample before too, so it cannot have reaped one since */
    bool io_baseline_due;   /* its first I/O reading is not to be counted */

    /* A sample touches the rest only if the process has run. */
    struct member *parent; /* its nearest ancestor among the members, or NULL */
    pid_t parent_pid;
    int stat_fd, statm_fd, io_fd;
    struct account account;
    struct process_memory memory;
    struct process_program program;
    int64_t stat_resident_pages;
    int64_t high_water_bytes, old_high_water_bytes;
    bool memory_hidden; /* /proc hid it after its stat had been opened, and before its statm was */
    int io_error;       /* from the last attempt to read its I/O */

    bool under_perf, perf_below; /* a perf counter covers it; or one of its descendants */
    unsigned absences;           /* samples in a row at which its worker's cgroup did not list it */
    UT_hash_handle hh;
};

/* A second after the last sample, no member is in the CPU's cache any more. */
static inline void member_prefetch(const struct member *member) {
    for (size_t offset = 0; offset < offsetof(struct member, parent) + 64; offset += 64)
        __builtin_prefetch((const char *)member + offset);
}

struct member *member_from_stat(pid_t pid, const struct proc_stat *stat);
void member_destroy(struct member *member);

/* It is not a zombie. A process whose first thread has ended shows as one while the others run. */
bool member_is_alive(const struct member *member);

/* Reads statm alone, and tells whether that differs from the last reading. */
bool member_sizes_have_changed(struct member *member);

/* Reads the files that `needs` calls for, given the CPU clock that was just read. Returns -ESRCH if the
 * process has gone, and then leaves the account as it was. */
int member_read(struct member *member, int64_t cpu_ns, unsigned needs);

/* Reads the high-water mark and the kinds of memory, if the process has changed in size or taken at least
 * `faults` page faults since the last time. Returns whether that showed something new. */
bool member_read_status(struct member *member, int64_t faults);

/* Gives its descriptors back, for busier processes to keep. */
void member_release_files(struct member *member);
