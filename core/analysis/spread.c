#include "core/analysis/spread.h"

#include <assert.h>

#include "core/analysis/figures.h"

/* For a normal distribution, the standard deviation is this many median absolute deviations. */
#define DEVIATIONS_PER_MAD 1.4826

/* Few runs give a poor estimate of the deviation, so the range is wider: 5.5 deviations for 5 runs, and 4 for
 * 20. */
static double deviations_allowed(size_t count) {
    return 3.5 + 10.0 / (double)count;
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
    double deviation = figure_median(values, known) * DEVIATIONS_PER_MAD;
    double margin =
        fmax(deviations_allowed(known) * deviation, fmax(least_fraction * fabs(median), least_change));
    return (struct spread){known, median, median < 0 ? median - margin : fmax(median - margin, 0),
                           median + margin};
}
