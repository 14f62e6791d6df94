/* Which step, program or wait accounts for the change of a figure between two runs.
 *
 *              before    after
 *   elapsed    40 s      52 s      +12 s
 *   train.py   30 s      41 s      +11 s   a step that accounts for 92% of it
 *   network     2 s      13 s      +11 s   a wait that accounts for the same 92%
 *
 * Each kind splits the same whole in its own way, so shares of different kinds are never added. */
#pragma once

#include "core/analysis/run_profile.h"

#define CONTRIBUTORS_OF_A_KIND_MAX 3

/* Borrows its names from the profiles. */
struct attribution {
    enum profile_figure figure;
    double before, after; /* NAN where the run did not measure it */
    struct contributor {
        enum contributor_kind kind;
        const char *name;
        double before, after; /* NAN where the run does not list it */
        double change;
        double share; /* of the figure's change; above 1 if other parts went the other way */
    } items[CONTRIBUTOR_KINDS * CONTRIBUTORS_OF_A_KIND_MAX]; /* by kind, and then the largest first */
    size_t count;
};

/* Finds the parts that moved as the figure did, by a quarter as much or more, beyond what the samples of one
 * run may have missed (step_doubt.h). There are none if the change is spread thinly, or if either run lacks
 * that kind of part. Whether the change matters is for the caller. */
struct attribution attribution_compute(const struct run_profile *before, const struct run_profile *after,
                                       enum profile_figure figure);

/* Is it a program with the name of a step that is listed too? Text for people need not say that twice. */
bool attribution_repeats_step(const struct attribution *attribution, const struct contributor *contributor);

/* The largest contributor of each kind, for the caller to free: "step train.py +11.0 s, time in network +11.0
 * s". NULL if there is none. It quotes names as they are, so it is not yet safe for a terminal. */
char *attribution_describe(const struct attribution *attribution);
