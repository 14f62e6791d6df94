#include "core/analysis/spread.h"

#include <assert.h>
#include <stdlib.h>

#include "core/analysis/figures.h"

/* In a normal distribution, three quarters of the values lie within this many standard deviations. */
#define THREE_QUARTERS_DEVIATIONS 1.15

/* Few runs give a poor estimate of the deviation, so the range is wider: 5.5 deviations for 5 runs, and 4 for
 * 20. */
static double deviations_allowed(size_t count) {
    return 3.5 + 10.0 / (double)count;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* From the distance within which three quarters of the values lie. The farthest never counts. The median
 * distance would withstand more odd runs, but among a few it is too often tiny by chance. */
static double estimate_deviation(double *distances, size_t count) {
    qsort(distances, count, sizeof(*distances), compare_doubles);
    size_t rank = MIN(howmany(count * 3, 4), count - 1);
    return rank > 0 ? distances[rank - 1] / THREE_QUARTERS_DEVIATIONS : 0;
}

struct spread spread_of(double *values, size_t count, double least_fraction, double least_change) {
    assert(values || count == 0);
    size_t known = 0;
    FOREACH (value, values, count)
        if (!isnan(*value))
            values[known++] = *value;
    if (known == 0)
        return (struct spread){0, NAN, NAN, NAN};
    double median = figure_median(values, known);
    FOREACH (value, values, known)
        *value = fabs(*value - median);
    double deviation = estimate_deviation(values, known);
    double margin =
        fmax(deviations_allowed(known) * deviation, fmax(least_fraction * fabs(median), least_change));
    return (struct spread){known, median, median < 0 ? median - margin : fmax(median - margin, 0),
                           median + margin};
}
