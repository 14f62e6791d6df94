/* The OOM kills and failed forks of a worker's cgroup, told apart from those of its neighbours. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counts of the processes that `run` itself has reaped. */
struct reaped_endings {
    unsigned failed;
    unsigned killed;  /* by SIGKILL, or with a shell's status for it */
    unsigned parents; /* they may have had children, whose ends `run` did not see */
};

struct cgroup_count {
    int64_t total;    /* the worker's */
    int64_t doubtful; /* recent ones, which become the worker's if its command now ends accordingly */
    int64_t doubt_ns; /* when the last of those was seen */
    bool counted;     /* it has been read while the group was the worker's own, so 0 is a measurement */
    bool subgroups; /* it has been gathered from subgroups, each of which takes its part away when it goes */
    bool lower_bound;
    bool inferred; /* some are the worker's only by their timing */
};

struct cgroup_events {
    struct cgroup_count oom_kills, fork_failures;
    int64_t unattributed_oom_kills;
    int64_t deferred_oom_kills; /* to be judged at the next look, when `run` has a child's status */

    /* Under `run`, for the reader of an attempt whose agent was killed too. */
    int64_t memory_limit_bytes; /* shared or not; 0 for none */
    bool dies_together;

    /* What later samples compare with. */
    uint8_t limit_tenths; /* the most of that limit that the worker has been seen to use */
    unsigned bystanders, agent_refusals;
    struct reaped_endings endings;
    int64_t host_oom_kills; /* the host's count when `oom_kills` was first counted */
};
