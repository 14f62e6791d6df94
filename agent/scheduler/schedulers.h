/* The schedulers that the agent knows, as one table. docs/schedulers.md has the same table for users.
 *
 * A scheduler gives a job its resources and its id. A launcher, such as mpirun, may then start several ranks
 * within those. So the run comes from the scheduler and the worker from the launcher, and either stands in
 * when the other is absent. */
#pragma once

#include "agent/scheduler/environment.h"
#include "agent/scheduler/placement.h"

/* Looks in the worker's environment, and then in the agent's own. `ret` starts as {0}. */
void schedulers_place(const struct environment *worker, struct placement *ret);
