/* The logarithmic buckets of a sketch. Pages and documents store these numbers, so they never change.
 * This header stands on libc alone, for the code that runs inside workers.
 *
 * A positive value's bucket is the top of its IEEE 754 double: the exponent and six bits of the fraction.
 * That makes 64 buckets a doubling, and the middle of each is within 0.79% of any value in it. A negative
 * value takes the negated bucket of its magnitude, so buckets sort as values do. Bucket 0 holds zero. */
#pragma once

#include <stdint.h>
#include <string.h>

#define BUCKET_FRACTION_BITS 6
#define BUCKET_SHIFT (52 - BUCKET_FRACTION_BITS)

/* The bucket of the largest finite value. */
#define BUCKET_MAX ((2047 << BUCKET_FRACTION_BITS) - 1)

static inline int32_t bucket_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    int32_t magnitude = (int32_t)(bits << 1 >> (BUCKET_SHIFT + 1));
    return bits >> 63 ? -magnitude : magnitude;
}

static inline double bucket_middle(int32_t bucket) {
    if (bucket == 0)
        return 0;
    uint64_t bits = (uint64_t)(bucket < 0 ? -bucket : bucket) << BUCKET_SHIFT;
    bits |= UINT64_C(1) << (BUCKET_SHIFT - 1);
    double magnitude;
    memcpy(&magnitude, &bits, sizeof(bits));
    return bucket < 0 ? -magnitude : magnitude;
}
