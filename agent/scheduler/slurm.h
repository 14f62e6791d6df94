/* Slurm's steps, and a task's part of what its job asked for. */
#pragma once

#include "agent/scheduler/environment.h"
#include "agent/scheduler/placement.h"

/* Completes a placement that holds Slurm's variables. Always returns true. */
bool slurm_complete(const struct environment *environment, struct placement *placement);

/* Is the command srun, with no agent around its tasks? `argv` ends with NULL. */
bool slurm_hands_over(char *const *argv);

/* Is it the number of a step that srun started after the job's first? Accepts NULL. */
bool slurm_is_later_step(const char *step);
