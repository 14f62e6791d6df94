/* Keeps two steps of one run from giving their workers the same name.
 *
 * Slurm's batch script, the first task of its first srun, and rank 0 of each mpirun are all "0". Alone, each
 * should keep that name, and they need not run at the same time. So the first to use a name on a host keeps
 * it, and the state directory remembers which step that was. Other steps' workers become STEP.NAME.
 *
 * The file is a table of fixed size, in which a new name may overwrite an old one. It never grows, and losing
 * it only lets two steps share a name. */
#pragma once

#include "core/model/report.h"

/* Renames the report's worker if need be. `state_dir` is the value of the option, or NULL. */
void step_names_settle(const char *state_dir, struct report *report);
