/* A run against the runs before it: its elapsed time, CPU time and peak memory, and the times of each long
 * step. A step is judged by itself, because one that is 30% slower may move the whole by less than its noise.
 */
#pragma once

#include "core/analysis/run_profile.h"
#include "core/query/run_record.h"

/* `runs` looks at this many earlier runs that ended well, and marks nothing with fewer than the least. */
#define BASELINE_RUNS_MAX 20
#define BASELINE_RUNS_MIN 5

/* Adds an entry for each figure that the run and at least `runs_min` of the earlier ones have, whether or not
 * it lies outside their spread. With `only_outside`, it adds just those that do. */
void run_baseline_compare(const struct run_record *run, const struct run_figures *earlier, size_t count,
                          size_t runs_min, bool only_outside, struct run_changes *ret);

/* The run, and the median of one or more earlier ones, as attribution.h compares them. */
void run_baseline_profiles(const struct run_record *run, const struct run_record *earlier, size_t count,
                           struct run_profile *ret_usual, struct run_profile *ret_present);

/* Widens the spread of each step by what the samples may have missed in either profile (step_doubt.h). */
void run_baseline_allow_for_samples(const struct run_profile *usual, const struct run_profile *present,
                                    struct run_changes *changes);

/* Drops the changes that the samples may account for, and sets the cause of each other where one stands out.
 */
void run_baseline_explain(const struct run_record *run, const struct run_record *earlier, size_t count,
                          struct run_changes *changes);

/* The key of a change's series, whose name tells its unit, and its values in that unit. */
const char *run_change_key(const struct run_change *change);
double run_change_scale(const struct run_change *change);

/* "elapsed", "CPU", "peak memory", "step train.py" or "CPU of step train.py", for the caller to free. */
char *run_change_subject(const struct run_change *change);
