#include "core/model/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct value finite_real(double real) {
    return value_real(fmax(-DBL_MAX, fmin(real, DBL_MAX)));
}

int64_t value_to_integer(struct value value) {
    if (!value.fractional)
        return value.integer;
    if (fabs(value.real) >= 0x1p63)
        return value.real < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)value.real;
}

struct value value_add(struct value a, struct value b) {
    if (a.fractional || b.fractional)
        return finite_real(value_to_double(a) + value_to_double(b));
    return value_integer(saturating_add(a.integer, b.integer));
}

struct value value_subtract(struct value a, struct value b) {
    if (a.fractional || b.fractional)
        return finite_real(value_to_double(a) - value_to_double(b));
    int64_t difference;
    if (__builtin_sub_overflow(a.integer, b.integer, &difference))
        difference = a.integer < 0 ? INT64_MIN : INT64_MAX;
    return value_integer(difference);
}

int value_compare(struct value a, struct value b) {
    if (!a.fractional && !b.fractional)
        return (a.integer > b.integer) - (a.integer < b.integer);
    double left = value_to_double(a), right = value_to_double(b);
    return (left > right) - (left < right);
}

void value_format(struct value value, struct buffer *out) {
    if (!value.fractional) {
        buffer_printf(out, "%" PRId64, value.integer);
        return;
    }
    char text[32];
    snprintf(text, sizeof(text), "%.15g", value.real);
    if (strtod(text, NULL) != value.real)
        snprintf(text, sizeof(text), "%.17g", value.real);
    buffer_puts(out, text);
}
