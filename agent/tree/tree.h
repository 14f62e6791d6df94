/* One worker's processes, and the totals that the best available sources give for them. */
#pragma once

#include "agent/tree/member.h"
#include "collectors/process/cgroup_events.h"
#include "kernel/bpf/tracer.h"
#include "kernel/cgroup/cgroup.h"
#include "kernel/perf/perf_counter.h"

#define TREE_RESUMED_REASON "the agent was down for a while, and processes that ended then may be missing"

/* What the subreaper of `run` has collected so far. */
struct reaped {
    struct usage usage;
    int64_t high_water_bytes;
    struct reaped_endings endings;
    struct command_end command;
    bool io_known;
    bool saw_ignorer; /* one of those processes ignored SIGCHLD */
    bool busy;        /* a child is being reaped, and is not in the figures yet */
    bool none_left;   /* the command and all its descendants have been reaped */
};

/* The process above the tree, under `run`. Its owner keeps `reaped` current. */
struct subreaper {
    pid_t pid;
    pid_t witness; /* the process that tells `run` of signals to its group; or 0 */
    struct reaped reaped;
    struct account account; /* `reaped`, as last credited to the ledger */
};

/* For a worker that is a cgroup, whose CPU time that cgroup then gives. */
struct worker_cgroup {
    char *folder;
    enum {
        WORKER_CGROUP_QUIET,
        WORKER_CGROUP_BUSY, /* its CPU time had grown at the last read */
        WORKER_CGROUP_LOST, /* it has been removed */
    } state;
    int64_t cpu_ns;          /* at the last read */
    struct usage correction; /* at that read: its CPU time, less what the other sources said */
};

/* For a tree that an earlier agent counted until a while ago. */
struct resumption {
    struct usage gap;    /* what it used while no agent watched, at least; may be negative */
    struct usage offset; /* added to the ledger's movement, this gives a lower bound of the usage */
};

struct process_list {
    struct process **items;
    size_t count, capacity;
};

enum tree_state {
    TREE_IDLE,     /* nothing has moved since a summary that found nothing moving, so none is made */
    TREE_ACTIVE,   /* its figures may move */
    TREE_CHANGED,  /* and a process has come or gone, so `live` is out of date */
    TREE_FINISHED, /* the owner has no more use for it */
};

struct tree {
    /* All that a sample touches of an idle tree comes first, to fit in few cache lines. */
    struct tree *next, *prev;
    enum tree_state state;
    size_t reapers; /* members that may have reaped a child */
    struct snapshot snapshot;

    /* Set by the owner before the first member is adopted. The tree frees what the pointers hold. */
    unsigned needs;                      /* enum collector_needs */
    uint64_t since_ticks;                /* a process that began before this predates the attempt */
    bool fenced;                         /* leaves out any `proctally run` that starts inside it */
    struct subreaper *subreaper;         /* NULL under `watch` */
    struct worker_cgroup *worker_cgroup; /* NULL unless a rule named a cgroup */
    struct cgroup cgroup;                /* the one that was named, or else that of its first process */

    struct process_list live;     /* what the snapshot points to */
    struct process_list departed; /* for the collectors to forget */

    /* The rest belongs to the tracker. */
    struct ledger ledger;
    struct resumption *resumed; /* NULL unless it was */
    struct usage level;         /* the sum of its members' kernel counters, each from its own start */
    struct usage previous;      /* the usage at the sample before */
    bool receives_others; /* others' usage can arrive in its members' accounts, so the ledger may be too high
                           */
    bool unsettled;       /* usage may be on its way from one account to another */
    bool unswept;         /* a member has run since the tracer's last sweep */
    bool hidden;          /* /proc has hidden one of its processes */
    bool saw_ignorer, io_seen;
    int io_error;
    bool stopped;
    int64_t empty_since_ns;

    struct perf_counters perf_counters;
    bool perf_from_start;
    char *perf_refusal; /* once perf has failed: the reason that CPU time is then a lower bound */
    int64_t perf_seen_ns, unseen_before_perf_ns;

    struct tracer *tracer; /* NULL unless the tree has a slot */
    uint32_t slot;
    struct traced traced;
    bool untraced; /* a member could not be marked */
};

void tree_free(struct tree *tree);

/* It has had no sample yet. */
static inline bool tree_is_new(const struct tree *tree) {
    return tree->snapshot.now_ns == 0;
}

/* Between summaries, a tree's state only rises. */
static inline void tree_raise_state(struct tree *tree, enum tree_state state) {
    tree->state = MAX(tree->state, state);
}

/* Puts a perf counter on a member, and so on the processes that it makes from now on. */
void tree_add_perf_counter(struct tree *tree, struct member *member);

/* Takes a member's new reading, `before` being its account at the one before. */
void tree_credit(struct tree *tree, struct member *member, const struct account *before);

/* Completes the snapshot, once the members have been read and `live` is current. */
void tree_summarize(struct tree *tree);

/* Sets the snapshot's `before_tracer`. Call it only after a sweep and a summary: at other times the tracer's
 * figures lag those from /proc. */
void tree_note_before_tracer(struct tree *tree);

/* These two carry the totals across a restart of the agent. Each needs `level` to be current.
 *
 * The saved level is the level at which the tree is sure to have used what has been reported. The next agent
 * adds what the level has risen beyond that. Say that a shell's children have used 108 ms, which the kernel
 * tracer has reported, and which /proc shows as 90. The saved level is then 108, not 90. If /proc shows 120
 * after the restart, 12 ms are added. Since every saved level goes back to the same start, the rounding of
 * one restart does not add to that of the next. */
struct usage tree_level_to_save(const struct tree *tree);
void tree_resume_from(struct tree *tree, const struct usage *saved_level);

/* Under `run`: the command and all its descendants have been reaped. */
static inline bool tree_is_all_reaped(const struct tree *tree) {
    return tree->subreaper && tree->subreaper->reaped.none_left;
}

/* No process is left, and all that they used has been counted. */
bool tree_has_ended(const struct tree *tree);

/* The member that a snapshot's process is part of. */
static inline struct member *tree_member(struct process *process) {
    return CONTAINER_OF(process, struct member, process);
}
