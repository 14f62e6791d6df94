/* Names come from processes and users, so they may hold any bytes. */
#pragma once

#include <string.h>

#include "core/base/macros.h"

static inline bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool text_is_empty(const char *text) {
    return !text || !*text;
}

/* Returns what follows `prefix`, or NULL if `text` does not start with it. */
static inline const char *text_after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix);
bool text_is_utf8(const char *text);

/* In place, turns each byte that is not valid UTF-8 into '?'. Returns `text`. */
char *text_make_utf8(char *text);

/* Likewise, and also the bytes of control characters and of marks that are invisible or reorder text. For
 * terminals. */
char *text_make_printable(char *text);

/* FNV-1a, stable across releases. Start with TEXT_HASH_SEED, or chain on an earlier result. */
#define TEXT_HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t seed, const void *bytes, size_t length);
