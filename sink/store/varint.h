/* Numbers as the store writes them. Integers are LEB128, and signed ones are zigzagged first. Doubles are
 * their bits as an integer. */
#pragma once

#include "core/model/value.h"

/* Bytes that are being read. Reading past the end, or reading what cannot be a number, sets `damaged`. */
struct packed {
    const uint8_t *at, *end;
    bool damaged;
};

static inline struct packed packed_of(const struct buffer *buffer) {
    const uint8_t *bytes = (const uint8_t *)(buffer->data ?: "");
    return (struct packed){bytes, bytes + buffer->length};
}

#define VARINT_BYTES_MAX 10

static inline void put_unsigned(uint64_t number, struct buffer *out) {
    uint8_t *bytes = (uint8_t *)buffer_reserve(out, VARINT_BYTES_MAX);
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (uint8_t)(number | 0x80);
    bytes[length++] = (uint8_t)number;
    bytes[length] = '\0';
    out->length += length;
}

static inline void put_signed(int64_t number, struct buffer *out) {
    put_unsigned((uint64_t)number << 1 ^ (uint64_t)(number >> 63), out);
}

static inline void put_real(double real, struct buffer *out) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof(bits));
    put_unsigned(bits, out);
}

/* Nearly every value is an integer that is not negative, and takes the even numbers. 1 comes before a
 * fraction, and 3 before a negative integer. */
static inline void put_value(struct value value, struct buffer *out) {
    if (value.fractional) {
        put_unsigned(1, out);
        put_real(value.real, out);
    } else if (value.integer < 0) {
        put_unsigned(3, out);
        put_signed(value.integer, out);
    } else {
        put_unsigned((uint64_t)value.integer << 1, out);
    }
}

static inline uint64_t get_unsigned(struct packed *packed) {
    uint64_t number = 0;
    const uint8_t *at = packed->at;
    for (unsigned shift = 0; at < packed->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            packed->at = at;
            return number;
        }
    }
    packed->damaged = true;
    return 0;
}

static inline uint64_t get_at_most(struct packed *packed, uint64_t maximum) {
    uint64_t number = get_unsigned(packed);
    packed->damaged |= number > maximum;
    return packed->damaged ? 0 : number;
}

/* Every item takes a byte at least. */
static inline size_t get_count(struct packed *packed) {
    return get_at_most(packed, (uint64_t)(packed->end - packed->at));
}

static inline int64_t get_signed(struct packed *packed) {
    uint64_t number = get_unsigned(packed);
    return (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
}

static inline double get_real(struct packed *packed) {
    uint64_t bits = get_unsigned(packed);
    double real;
    memcpy(&real, &bits, sizeof(real));
    return real;
}

static inline struct value get_value(struct packed *packed) {
    uint64_t first = get_unsigned(packed);
    if (first % 2 == 0)
        return value_integer((int64_t)(first >> 1));
    return first == 1 ? value_real(get_real(packed)) : value_integer(get_signed(packed));
}
