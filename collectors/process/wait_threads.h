/* What the threads of one process are doing. A thread that has not run is still in the same wait, so only the
 * others are read again. */
#pragma once

#include "collectors/process/wait_kind.h"
#include "collectors/snapshot.h"
#include "kernel/procfs/pid_list.h"

/* How much some threads asked of the scheduler within a window of time. */
struct demand {
    int64_t run_ns, queue_ns; /* summed over the threads */
    int64_t busiest_ns;       /* the most that one thread ran and queued */
    unsigned window;          /* raise it, and zero the rest, to begin another */
};

struct followed_thread {
    pid_t id;
    int fd;
    uint8_t kind, role; /* enum wait_kind, enum thread_role */
    uint8_t retries;    /* further reads that an unsure answer may have */
    bool pipe_traced;   /* the other end of its pipe has been looked for */
    bool has_children;
    bool from_start;   /* all that the scheduler has counted for it is still to be added to a demand */
    unsigned look;     /* the last that read it */
    unsigned window;   /* that of `window_ns` */
    int64_t window_ns; /* its part of the demand */
    int64_t run_ns, queue_ns;
};

struct followed_process {
    pid_t pid;
    const struct process *member; /* NULL for a child that no sample has found yet */
    int64_t cpu_ns;
    unsigned moved_look; /* the last look that found its CPU clock moved */
    int thread_count;    /* as the kernel last gave it */
    bool from_start;
    bool unsure; /* some thread is to be read again, even if the process has not run */

    struct {
        struct followed_thread *items; /* by id */
        size_t count, capacity;
    } threads;
    size_t cursor, unread; /* the next thread in turn, and how many have not had theirs since it moved */

    enum wait_kind kind;
    size_t decider; /* the thread that has that kind */
    unsigned runnable;
};

/* One pass over a tree. */
struct look {
    unsigned number;
    unsigned reads, reads_max; /* of files; no thread is begun beyond the limit */
    struct demand *demand;     /* NULL unless the look reads every thread that has run */
    struct pid_list children;  /* with `demand`: those of the threads that were read */
};

/* With `from_start`, what its threads have asked of the scheduler so far counts as demand. */
void followed_process_init(struct followed_process *process, pid_t pid, bool from_start);
void followed_process_done(struct followed_process *process);

/* Takes a reading of its CPU clock, and returns whether that has moved. */
bool followed_process_set_clock(struct followed_process *process, int64_t cpu_ns, const struct look *look);

/* Reads the threads that may have changed, the one that decided last time first, and decides again. */
void followed_process_read(struct followed_process *process, struct look *look);

/* Sets `kind`, `decider` and `runnable` from the threads. */
void followed_process_decide(struct followed_process *process);
