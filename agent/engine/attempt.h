/* One start of one worker: its tree, its collectors and its running totals. */
#pragma once

#include "agent/engine/host_lock.h"
#include "agent/engine/options.h"
#include "agent/engine/tally.h"
#include "agent/tree/tracker.h"

/* A worker may move to another cgroup soon after its start, so it is looked for at this many reports. */
#define ATTEMPT_CGROUP_LOOKS 3

struct attempt {
    /* All that a sample touches of an idle attempt comes first, to fit in one cache line. */
    struct attempt *next, *prev;
    struct tree *tree;
    int64_t name_lock;       /* on the worker's name; 0 once released */
    int64_t heartbeat_round; /* the round of reports in which it reports even if nothing has changed */
    bool idle;               /* it has no news, and no collector has work until the tree changes */
    bool leaving;            /* the next report is the last, though the worker goes on */

    struct report *report; /* the working copy; attempt_report packs the ones that are shared */
    struct report *floor;  /* if resumed: the last agent's last report, which may be ahead of what it saved */
    struct tally tally;
    int64_t began_ns;

    char *rule_key; /* under `watch`: what selected it, and its first process */
    pid_t root;
    uint64_t root_start_ticks;
    struct host_locks root_locks;
    int64_t ended_ns; /* when a sample first found its tree ended; else 0 */

    char
        *scheduler_request; /* interned: the spec that fills the gaps in its request; see attempt_request.h */
    int64_t request_lock;

    unsigned reports;
    uint8_t cgroup_looks;
    uint8_t cgroup_requests;    /* a bit for each controller whose limit stands in for a request */
    int64_t cpu_share_ns;       /* the agent's, at its last report */
    struct packed_report *sent; /* its last report */
    bool shrunk;                /* `sent` holds the only copy of its series; see attempt_shrink */
    bool sent_is_plain;         /* nothing was added to the working copy to make it */

    struct collecting {
        void *state;
        char *trouble; /* interned: why it is not open, or why its last sample failed */
        bool open, idle;
        uint8_t rest, skipping; /* the samples to skip after the next failure, and those still to skip */
    } collectors[];             /* by position in the registry */
};

/* Lets the collectors set the environment of the command that `report` names. */
void attempt_prepare(const struct agent_options *options, const struct report *report, char *const *argv);

/* Takes `report`, which holds the names, and the totals so far if the attempt is resumed. `entry` may be
 * NULL. */
struct attempt *attempt_new(const struct agent_options *options, const struct worker_settings *entry,
                            struct report *report, struct tree *tree);

/* Sets the request from the options, and adds the labels of the entry that has the worker's name. */
void attempt_apply_settings(struct attempt *attempt, const struct agent_options *options,
                            const struct worker_settings *entry);

/* Leaves the tree to the tracker. */
void attempt_free(struct attempt *attempt);

/* Has a collector sampled again, though it was idle. */
void attempt_wake(struct attempt *attempt, size_t collector);

/* Runs the collectors over the tree's snapshot. */
void attempt_sample(struct attempt *attempt);

/* Lets the collectors that look between samples do so. Returns when they next want to, or INT64_MAX. */
int64_t attempt_glance(struct attempt *attempt, int64_t now_ns);

/* Up to the latest sample, or to the one that found its tree ended. */
int64_t attempt_elapsed_ns(const struct attempt *attempt);

/* Runs only the collectors that follow time. */
void attempt_sample_time(struct attempt *attempt);

/* Its tree has ended. Has a collector yet to get its last values? */
bool attempt_is_finishing(struct attempt *attempt);

/* Has anything changed since its last report? */
bool attempt_has_news(const struct attempt *attempt);

/* Sets `idle`. Call it after `tally.moved` has been cleared. */
void attempt_note_if_idle(struct attempt *attempt);

/* While nothing has changed since the last report, the working copy's series only repeat that report's. This
 * frees them if so. Call attempt_expand before anything samples the attempt, or touches its measures. */
void attempt_shrink(struct attempt *attempt);
void attempt_expand(struct attempt *attempt);
