/* One worker's processes, and the totals that the best available sources give for them. */
#pragma once

#include "agent/track/member.h"
#include "agent/track/meter.h"
#include "collectors/bpf/tracer.h"
#include "collectors/procfs/cgroup.h"

#define TREE_RESUMED_REASON "the agent was down for a while, and processes that ended then may be missing"

/* What the subreaper of `run` has collected so far. */
struct reaped {
    struct usage usage;
    int64_t high_water_bytes;
    bool io_known;
    bool saw_ignorer; /* one of those processes ignored SIGCHLD */
    bool busy;        /* a child is being reaped, and is not in the figures yet */
    bool none_left;   /* the command and all its descendants have been reaped */
};

struct process_list {
    struct process **items;
    size_t count, capacity;
};

struct tree {
    /* Set by the owner before the first member is adopted. */
    unsigned needs;       /* enum collector_needs */
    uint64_t since_ticks; /* a process that began before this predates the attempt */
    pid_t reaper;         /* the subreaper above the tree, under `run`; else 0 */
    pid_t witness;        /* the process that tells `run` of signals to its group; else 0 */
    bool fenced;          /* leaves out any `proctally run` that starts inside it */
    bool resumed;         /* an earlier agent counted it until a while ago */
    char *cgroup_folder;  /* set for a worker that is a cgroup, whose CPU time that cgroup then gives */
    struct cgroup cgroup; /* the folders that hold this worker alone */
    struct reaped reaped; /* the owner keeps it current, under `run` */
    bool finished;        /* the owner has no more use for it */

    struct snapshot snapshot;
    struct process_list live;     /* what the snapshot points to */
    struct process_list departed; /* for the collectors to forget */

    /* The rest belongs to the tracker. */
    struct ledger ledger;
    struct account reaper_account;
    struct usage level;    /* the sum of its members' kernel counters, each from its own start */
    struct usage gap;      /* what a resumed tree used while no agent watched, at least; may be negative */
    struct usage offset;   /* added to the ledger's movement, this gives a lower bound of the usage */
    struct usage previous; /* the usage at the sample before */
    bool leaky;     /* others' usage can arrive in its members' accounts, so the ledger may be too high */
    bool relist;    /* `live` is out of date */
    bool unsettled; /* usage may be on its way from one account to another */
    bool unswept;   /* a member has run since the tracer's last sweep */
    bool hidden;    /* /proc has hidden one of its processes */
    bool saw_ignorer, io_seen;
    int io_error;
    size_t reapers; /* members that may have reaped a child */
    bool stopped;
    int64_t empty_since_ns;

    struct usage in_cgroup;        /* at the last read of a worker's cgroup */
    struct usage beside_cgroup;    /* and what the other sources said then */
    bool cgroup_moved;             /* its CPU time had grown by then */
    bool cgroup_read, cgroup_lost; /* that read succeeded; a later one failed */

    struct meters meters;
    bool metered_from_start, meter_refused;
    int64_t metered_seen_ns, unseen_before_meters_ns;

    struct tracer *tracer; /* NULL unless the tree has a slot */
    uint32_t slot;
    struct traced traced;
    bool untraced; /* a member could not be marked */

    struct tree *prev, *next;
};

void tree_free(struct tree *tree);

/* Puts a perf counter on a member, and so on the processes that it makes from now on. */
void tree_meter(struct tree *tree, struct member *member);

/* Takes a member's new reading, `before` being its account at the one before. */
void tree_credit(struct tree *tree, struct member *member, const struct account *before);

/* Completes the snapshot, once the members have been read and `live` is current. */
void tree_summarize(struct tree *tree, int64_t now_ns);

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

/* No process is left, and all that they used has been counted. */
bool tree_has_ended(const struct tree *tree);

/* The member that a snapshot's process is part of. */
static inline struct member *tree_member(struct process *process) {
    return CONTAINER_OF(process, struct member, process);
}
