/* A series' number: an exact integer, or a finite fraction for a worker's own series. */
#pragma once

#include "core/base/buffer.h"

struct value {
    bool fractional;
    union {
        int64_t integer;
        double real;
    };
};

static inline struct value value_integer(int64_t integer) {
    return (struct value){.integer = integer};
}

/* `real` must be finite. */
static inline struct value value_real(double real) {
    return (struct value){.fractional = true, .real = real};
}

static inline double value_to_double(struct value value) {
    return value.fractional ? value.real : (double)value.integer;
}

/* Drops any fraction, and saturates. */
int64_t value_to_integer(struct value value);

/* Integers stay exact and saturate at the ends of int64_t; fractions stay finite. */
struct value value_add(struct value a, struct value b);
struct value value_subtract(struct value a, struct value b);

/* Negative, zero or positive, as strcmp. */
int value_compare(struct value a, struct value b);

/* Appends decimal text that reads back as the same number. */
void value_format(struct value value, struct buffer *out);
