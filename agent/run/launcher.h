/* The process that `run` itself is. It starts the command, is the subreaper of its tree, passes on signals
 * and ends as the command did. All measuring and writing happens in a sampler forked beside the command, so
 * no failure there can change the command's fate. The two share one page of memory. */
#pragma once

#include "agent/run/inherited.h"
#include "agent/tree/tree.h"
#include "core/base/clock.h"
#include "core/model/report.h"

#define EXIT_AGENT_FAILED 125

/* A held command starts after this long, even if the sampler has not released it. */
#define LAUNCH_HOLD_MAX_NS (10 * NS_PER_S)

struct launch_shared;

/* What the sampler is given. */
struct launch {
    pid_t command, reaper;
    pid_t witness;           /* 0 without one */
    int64_t forked_ns;       /* monotonic */
    struct pid_list foreign; /* children that the agent was started with */
    struct launch_shared *shared;
};

struct launch_plan {
    char *const *argv;
    bool hold;                           /* the command waits for launch_release */
    int64_t linger_ns;                   /* how long to wait for descendants after the command has ended */
    const struct inherited_needs *needs; /* the sampler's */

    /* Runs in the sampler, with every signal blocked. */
    void (*sample)(struct launch *launch, void *context);
    void *context;
};

/* Does not return, unless the command could not be forked. */
int launcher_run(const struct launch_plan *plan, struct error *error);

/* The rest is for the sampler. */

struct launch_status {
    struct reaped reaped;
    bool over;        /* the command has ended, and the wait for its descendants too */
    bool exec_failed; /* it never started, and the user has been told */
    struct report_exit exit;
};

/* Lets a held command start. Returns false if that took too long, and the command has started already. */
bool launch_release(struct launch *launch);

/* Sleeps until the deadline, or until the launch is over. */
void launch_wait(struct launch *launch, int64_t deadline_ns);

/* Leaves `status` as it was, but for `reaped.busy`, if a child is being reaped just now. */
void launch_read(struct launch *launch, struct launch_status *status);

/* Says when the sampler will have ended. Shortly after that, it is killed. */
void launch_promise_exit(struct launch *launch, int64_t deadline_ns);
