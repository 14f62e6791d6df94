/* One start of one worker: its tree, its collectors and its running totals. */
#pragma once

#include "agent/engine/host_lock.h"
#include "agent/engine/options.h"
#include "agent/engine/tally.h"
#include "agent/track/tracker.h"

/* What the agent itself has cost since it started. */
struct agent_cost {
    int64_t cpu_share_ns; /* at each moment, divided among the attempts that there were */
    int64_t rss_peak_bytes;
    bool pushing;
};

struct attempt {
    struct report *report; /* the working copy; attempt_report makes the ones that are shared */
    struct report *floor;  /* if resumed: the last agent's last report, which may be ahead of what it saved */
    struct tree *tree;
    struct tally tally;
    int64_t began_ns;
    int64_t claim; /* on the worker's name; 0 once released */

    char *rule_key; /* under `watch`: what selected it, and its first process */
    pid_t root;
    uint64_t root_start_ticks;
    struct host_locks root_locks;
    int64_t ended_ns; /* when a sample first found its tree ended; else 0 */
    bool leaving;     /* the next report is the last, though the worker goes on */

    struct collecting {
        bool open;
        void *state;
        char *trouble;           /* why it is not open, or why its last sample failed */
        unsigned rest, skipping; /* the samples to skip after the next failure, and those still to skip */
    } collectors[COLLECTORS_MAX];
    unsigned reports, cgroup_tries;
    int64_t cpu_share_ns; /* the agent's, at its last report */

    struct attempt *prev, *next;
};

/* Lets the collectors set the environment of the command that `report` names. */
void attempt_prepare(const struct agent_options *options, const struct report *report);

/* Takes `report`, which holds the names, and the totals so far if the attempt is resumed. `entry` may be
 * NULL. */
struct attempt *attempt_new(const struct agent_options *options, const struct worker_settings *entry,
                            struct report *report, struct tree *tree);

/* Sets the request from the options, and adds the labels of the entry that has the worker's name. */
void attempt_apply_settings(struct attempt *attempt, const struct agent_options *options,
                            const struct worker_settings *entry);

/* Leaves the tree to the tracker. */
void attempt_free(struct attempt *attempt);

/* Runs the collectors over the tree's snapshot. */
void attempt_sample(struct attempt *attempt, const struct tracker *tracker);

/* Its tree has ended. Has a collector yet to get its last values? */
bool attempt_is_finishing(struct attempt *attempt);

/* The next report, as of the last sample. */
struct report *attempt_report(struct attempt *attempt, const struct agent_cost *cost);
