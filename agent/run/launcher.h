/* The process that `run` itself is. It starts the command, is the subreaper of its tree, passes on signals
 * and ends as the command did. All measuring and writing happens in a sampler forked beside the command, so
 * no failure there can change the command's fate. The two share one page of memory. */
#pragma once

#include "agent/run/inherited.h"
#include "agent/run/launch_shared.h"
#include "core/base/clock.h"

#define EXIT_AGENT_FAILED 125

/* A held command starts after this long, even if the sampler has not released it. */
#define LAUNCH_HOLD_MAX_NS (10 * NS_PER_S)

struct launch_plan {
    char *const *argv;
    bool hold; /* the command waits for launch_release */
    bool hold_is_for_tracer;
    int64_t memory_limit_bytes;          /* of the cgroup that it starts in; 0 for none */
    int64_t linger_ns;                   /* how long to wait for descendants after the command has ended */
    const struct inherited_needs *needs; /* the sampler's */

    /* Runs in the sampler, with every signal blocked. */
    void (*sample)(struct launch *launch, void *context);
    void *context;
};

/* Does not return, unless the command could not be forked. */
int launcher_run(const struct launch_plan *plan, struct error *error);
