/* A sum of doubles that loses nothing, so that subtracting a term restores the sum exactly. With plain
 * doubles, 1e20 + 0.5 - 1e20 is 0. Here the sum is kept as parts whose bits do not overlap, {0.5, 1e20}, and
 * the subtraction leaves {0.5}. This is Shewchuk's method of expansions. */
#pragma once

#include "core/base/macros.h"

/* Starts as {0}. A sum of zero has no parts. The caller frees `items`. */
struct exact_sum {
    double *items; /* smallest in magnitude first */
    size_t count, capacity;
};

/* Returns false if the sum overflowed, after which it means nothing. */
bool exact_sum_add(struct exact_sum *sum, double term);

/* The sum, rounded to a double. */
double exact_sum_value(const struct exact_sum *sum);
