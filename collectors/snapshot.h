/* What the tracker knows of one worker's tree at one sample. Collectors read it. */
#pragma once

#include <sys/types.h>

#include "collectors/series_source.h"
#include "kernel/process_event.h"
#include "kernel/usage.h"

/* What the footprint needs of a process. It stands apart, so that a sample of an idle process never loads it.
 */
struct process_memory {
    int64_t shared_bytes, swap_bytes, hugetlb_bytes;
    int64_t high_water_bytes;          /* its highest RSS; 0 unless it got there during the attempt */
    int64_t faults;                    /* its own, minor and major */
    bool forked;                       /* it has not called exec, so it may share pages with its parent */
    bool borrowed;                     /* it runs in its parent's address space, so all its sizes are 0 */
    const struct process *forked_from; /* in its first sample: the member that it is a copy of, or NULL */

    /* The footprint collector writes the rest. */
    bool sampled, has_forked;
    struct {
        int64_t private_bytes, resident_bytes, file_bytes, mapped_bytes, high_water_bytes, faults;
    } last;                /* at the sample before */
    int64_t highest_bytes; /* the most of the footprint that it is known to have held */
    int64_t common_bytes;  /* the most of its private memory that a fork may have in common with it */
};

/* What the programs collector needs of a process, apart for the same reason. */
struct process_program {
    pid_t parent_pid;
    bool io_known, exiting;
    int64_t stack_address;         /* chosen at exec, and kept by a fork; 0 unless we may trace the process */
    const struct usage *gathered;  /* by its reaped children; the I/O is with its own */
    struct program_record *record; /* the collector writes this */
};

/* The command of `run`, as it was when it was reaped. */
struct command_end {
    int64_t time_ns; /* monotonic; 0 until then */
    int status;      /* as wait gives it */
    char name[16];
    int64_t cpu_ns;           /* its own */
    int64_t high_water_bytes; /* of it, and of all that it reaped */
    struct usage gathered;    /* as for a process */
    bool io_known;
};

struct process {
    pid_t pid;            /* in the agent's PID namespace */
    pid_t thread;         /* where /proc shows its memory and files: `pid`, until the first thread ends */
    uint64_t start_ticks; /* since boot. With the PID, it identifies the process. */
    char name[16];
    char state; /* as ps shows it */
    int threads;
    int64_t cpu_ns; /* its own CPU clock */
    int64_t rss_bytes, virtual_bytes, anonymous_bytes, data_bytes;
    struct process_memory *memory;
    struct process_program *program;

    bool fresh;    /* this is its first sample */
    bool ran;      /* it is fresh, or has been on a CPU since the sample before */
    bool predates; /* it began before the attempt did, so what it had counted by then is left out */

    bool baselined; /* it predates the attempt, or an earlier agent has counted its past */

    /* Collectors write the rest. */
    enum series_source heap_source; /* which source reports its heap */
    struct shm_owner *shm_owner;    /* its entry among the owners of shared files, or NULL */
    struct {
        int64_t wait_ns, cpu_ns; /* its threads' time on run queues, and its CPU clock when that was read */
        bool read;
    } run_queue;
};

struct snapshot {
    int64_t now_ns, previous_ns; /* monotonic: this sample, and the one before */
    bool changed;                /* a process has come, run or gone since the sample before */
    bool reporting;              /* a report follows this sample */
    bool final;                  /* and it is the last one */

    /* The live processes, parents first. Each keeps its address until `forget` has been called with it. */
    struct process *const *processes;
    size_t count;

    /* From the kernel tracer: what has happened since the sample before, in order. */
    const struct process_event *events;
    size_t event_count;
    bool events_lost;

    bool fenced;                           /* a `proctally run` that starts in the tree is left out */
    pid_t root;                            /* its first process; 0 for a worker that is a cgroup */
    const struct command_end *command_end; /* under `run`, once the command has been reaped; else NULL */

    /* Totals since the attempt began, exited processes included. A reason means "only a lower bound". */
    struct usage usage;
    const char *cpu_approximate, *io_approximate;
    const char *io_unavailable;
    const char *tracer_gap;   /* why the kernel tracer may have missed some tasks, or NULL */
    int64_t high_water_bytes; /* the highest RSS of any one process; 0 if none is known */
    int64_t host_births;      /* how many processes and threads the host has made since the sample before */
    int64_t stopped_ns;       /* wall time with a process stopped */
    int64_t cpu_wait_ns;      /* time on run queues, from the kernel tracer; -1 without it */

    const struct cgroup *cgroup;         /* the worker's, which says what is shared; or NULL */
    struct cgroup_events *cgroup_events; /* NULL for a worker of `watch` in a shared cgroup */
    struct traffic before_tracer;   /* the part of `usage` that came before the kernel tracer could see it */
    const char *tracer_unavailable; /* why no kernel tracer follows this tree, with the remedy */

    /* The attempt's age, and its totals as the collectors before this one have left them. */
    int64_t began_ns, elapsed_ns;
    const struct measures *totals;

    /* The footprint collector writes these, for those that follow it; or 0. */
    int64_t footprint_bytes, footprint_peak_bytes;
};

/* The only figures of a snapshot that a collector writes. */
static inline void snapshot_set_footprint(const struct snapshot *snapshot, int64_t bytes,
                                          int64_t peak_bytes) {
    ((struct snapshot *)snapshot)->footprint_bytes = bytes;
    ((struct snapshot *)snapshot)->footprint_peak_bytes = peak_bytes;
}
