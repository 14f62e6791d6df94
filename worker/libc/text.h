/* In place of string.h, whose functions a sanitizer replaces with ones that may not be ready yet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t length_of(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* What follows `prefix`, or NULL if `text` does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool same_text(const char *a, const char *b) {
    const char *rest = after_prefix(a, b);
    return rest && !*rest;
}

/* Do the first `length` bytes of `text` end with `suffix`? */
static inline bool has_suffix(const char *text, size_t length, const char *suffix) {
    return length >= length_of(suffix) && after_prefix(text + length - length_of(suffix), suffix);
}

/* Reads digits, and leaves the cursor after them. */
static inline uint64_t take_number(const char **cursor) {
    uint64_t number = 0;
    for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        number = number * 10 + (uint64_t)(**cursor - '0');
    return number;
}
