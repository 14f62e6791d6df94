#pragma once

#include <math.h>

#include "core/model/value.h"

/* A finite double from a worker, as an integer if it is a whole number, so that it adds up exactly. */
static inline struct value value_exact(double real) {
    return real == trunc(real) && fabs(real) < 0x1p63 ? value_integer((int64_t)real) : value_real(real);
}
