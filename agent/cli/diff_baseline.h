#pragma once

#include "agent/cli/diff_shared.h"

/* Compares a run with the spread of earlier ones. The operands are [SOURCE] [JOB_A] JOB_B. Returns 1 if the
 * run is above the spread, or has crashed. */
int diff_baseline(const struct diff_options *options, char *const *operands, struct error *error);
