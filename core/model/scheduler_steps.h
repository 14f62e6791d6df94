/* The values of `step`, in a report's `scheduler`, that the agent gives and readers know. */
#pragma once

#define SCHEDULER_STEP_BATCH "batch"       /* Slurm's batch script, as opposed to the steps that it starts */
#define SCHEDULER_STEP_DRIVER "driver"     /* Spark's */
#define SCHEDULER_STEP_EXECUTOR "executor" /* Spark's */
