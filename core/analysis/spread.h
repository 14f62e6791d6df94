/* The range in which a figure of a job usually lies, judged from earlier runs. It rests on ranks, so one
 * odd run among them neither moves it nor widens it. */
#pragma once

#include "core/base/macros.h"

/* The least change that counts, as a part of the median, however steady the runs were. */
#define SPREAD_LEAST_FRACTION 0.15

struct spread {
    size_t count; /* of the values; with none, the rest is NAN */
    double median, low, high;
};

/* Leaves out the values that are NAN, and overwrites the array. The range reaches from the median by the
 * largest of: some standard deviations, `least_fraction` of the median, and `least_change`. */
struct spread spread_of(double *values, size_t count, double least_fraction, double least_change);

/* False for NAN. */
static inline bool spread_excludes(const struct spread *spread, double value) {
    return value < spread->low || value > spread->high;
}
