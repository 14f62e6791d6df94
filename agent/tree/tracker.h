/* Which process belongs to which worker. A process has one worker, and keeps it when it is orphaned.
 *
 * A sample goes: tracker_refresh, tracker_discover, any adoptions, tracker_finish; then, once the collectors
 * have seen the snapshots, tracker_release. */
#pragma once

#include "agent/tree/member_table.h"
#include "agent/tree/new_pids.h"
#include "agent/tree/tree.h"

struct tracker {
    struct member_table members;
    struct tree *trees;

    struct new_pids new_pids;
    struct pid_list excluded; /* never adopted: the agent, and the children that `run` was started with */
    struct tracer *tracer;    /* NULL without one */
    char *tracer_unavailable;
    struct process_events events; /* from the tracer, during a sample */
    bool blind;                   /* /proc shows other PIDs than ours, so nothing is adopted */
    bool hidepid;                 /* /proc may hide processes */
    unsigned samples;
    bool new_pid_hidden; /* in this sample, /proc has hidden a new process of the agent's own user */
    enum sweep {
        SWEEP_NONE,
        SWEEP_NEW_TREES, /* only the members of trees that have had no sample need one */
        SWEEP_ALL,
    } sweep_due;
    uint64_t latest_start_ticks; /* of any process that was ever a member */
    unsigned endings;            /* grows with each sample at which a member has ended */
    bool any_gone;
    bool new_root; /* a new member may be the parent of a root */
};

/* `after` is as for new_pids_init. */
void tracker_init(struct tracker *tracker, pid_t after);
void tracker_done(struct tracker *tracker);

/* Loads the kernel tracer for the trees added from now on, unless there is a `refusal` to record. */
void tracker_load_tracer(struct tracker *tracker, const char *refusal);

/* The tracker owns the tree, until its state is TREE_FINISHED. */
struct tree *tracker_add_tree(struct tracker *tracker, unsigned needs, uint64_t since_ticks);

/* NULL for a process of no worker. */
struct member *tracker_find(const struct tracker *tracker, pid_t pid);

/* Makes a process a member and reads it. `start_ticks`, unless 0, must match. With `baseline`, nothing that
 * it has used so far is counted, even if it does not predate the attempt. Returns NULL if it has gone, is
 * excluded, or is a member already. */
struct member *tracker_adopt(struct tracker *tracker, struct tree *tree, pid_t pid, uint64_t start_ticks,
                             bool baseline);

/* Goes on following a member, only to keep what it uses from now on out of its worker's totals. */
void tracker_mute(struct tracker *tracker, struct member *member);

/* Lets go of a living member, so that another tree can adopt the process. */
void tracker_evict(struct tracker *tracker, struct member *member);

/* Reads the members that have run, and settles the accounts of those that have gone. */
void tracker_refresh(struct tracker *tracker, bool reporting);

/* Adopts the processes in `pids` that descend from a member, and leaves the others in the list. `baseline` is
 * as for tracker_adopt. */
void tracker_adopt_descendants(struct tracker *tracker, struct pid_list *pids, bool baseline);

/* Call it after a sample's adoptions. A child that was born after the processes were listed, and before its
 * parent was marked, is unknown to the kernel tracer and may be gone by the next sample. */
void tracker_adopt_unmarked_children(struct tracker *tracker);

/* Makes a tree follow a sorted list of processes, such as a cgroup's: adopts the new ones, also from
 * other workers, and stops counting those that have left it. */
void tracker_follow_list(struct tracker *tracker, struct tree *tree, const struct pid_list *pids);

/* A worker's cgroup has been removed, so its tree is to end. */
void tracker_lose_cgroup(struct tracker *tracker, struct tree *tree);

/* Adopts the members' new descendants, and adds the other new processes to `candidates`. `thorough` is as for
 * new_pids_find. */
void tracker_discover(struct tracker *tracker, int64_t now_ns, bool thorough, struct pid_list *candidates);

/* Sets `hidden` in each tree with a child that /proc does not show. Unless it is `thorough`, it asks only the
 * members that are likely to have a new one. */
void tracker_find_hidden(struct tracker *tracker, bool thorough);

/* Completes every tree's snapshot. That of an idle tree only gets the time. */
void tracker_finish(struct tracker *tracker, int64_t now_ns, bool reporting);

/* Frees the members that have gone, and the trees that are finished, whose processes it lets go. */
void tracker_release(struct tracker *tracker);

/* Sets every tree's `level`. */
void tracker_sum_levels(const struct tracker *tracker);
