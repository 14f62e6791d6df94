/* How much of a step's rise between two runs may come from what the samples happened to see.
 *
 *   the job   |-- fetch --|- gzip -|---- train ----|
 *   run A     ^    ^    ^            ^    ^    ^        lists fetch and train
 *   run B       ^    ^    ^    ^    ^    ^    ^         lists fetch, gzip and train
 *
 * In B, gzip looks new. In A, its CPU time is in a row of short-lived children, and its elapsed time is in
 * that of fetch, since a step that ended between two samples is taken to last until the next one starts. */
#pragma once

#include "core/analysis/run_profile.h"

/* Borrows the profiles. */
struct step_doubt {
    struct doubted_run {
        const struct run_profile *profile;
        double unlisted_cpu_ns,
            unlisted; /* what may belong to steps and is in none: CPU time, and the figure */
    } low, high;
    enum profile_figure figure;
    double shifted; /* the most that a step of `high` can have gained without using more */
};

struct step_doubt step_doubt_of(const struct run_profile *low, const struct run_profile *high,
                                enum profile_figure figure);

/* By this much the steps of that name may seem to have risen from `low` to `high`, though they did not. */
double step_doubt_amount(const struct step_doubt *doubt, const char *name);
