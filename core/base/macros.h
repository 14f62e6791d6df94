#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#define UNUSED __attribute__((unused))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Declares `item`, a pointer to each of the first `count` elements of `array` in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define FOREACH(item, array, count) \
    for (__typeof__((array)[0]) *item = (array), *item##_end = item ? item + (count) : item; \
         item != item##_end; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}
