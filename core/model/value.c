#include "core/model/value.h"

#include <float.h>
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

/* Reports are mostly integers, and printf takes ten times as long over each. */
static void format_integer(int64_t integer, struct buffer *out) {
    char text[24], *end = text + sizeof(text), *at = end;
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (integer < 0)
        *--at = '-';
    buffer_append(out, at, (size_t)(end - at));
}

void value_format(struct value value, struct buffer *out) {
    if (!value.fractional) {
        format_integer(value.integer, out);
        return;
    }
    if (value.real == trunc(value.real) && value.real < 1e15 && !signbit(value.real)) {
        format_integer((int64_t)value.real, out);
        return;
    }
    char text[32];
    snprintf(text, sizeof(text), "%.15g", value.real);
    if (strtod(text, NULL) != value.real)
        snprintf(text, sizeof(text), "%.17g", value.real);
    buffer_puts(out, text);
}
