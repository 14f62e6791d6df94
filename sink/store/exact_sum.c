#include "sink/store/exact_sum.h"

#include <assert.h>
#include <math.h>

#include "core/base/alloc.h"

bool exact_sum_add(struct exact_sum *sum, double term) {
    assert(sum);
    size_t kept = 0;
    FOREACH (part, sum->items, sum->count) {
        double rounded = term + *part, of_part = rounded - term;
        double remainder = (term - (rounded - of_part)) + (*part - of_part);
        if (remainder != 0)
            sum->items[kept++] = remainder;
        term = rounded;
    }
    sum->count = kept;
    if (term != 0)
        APPEND(sum, term);
    return isfinite(term);
}

double exact_sum_value(const struct exact_sum *sum) {
    assert(sum);
    double value = 0;
    FOREACH (part, sum->items, sum->count)
        value += *part;
    return value;
}
