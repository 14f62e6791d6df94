/* Allocation that aborts when memory runs out. That is safe in both programs: the sink acknowledges only
 * what is on disk, and `run` samples in a process apart from the one that waits for the command. Sizes
 * that come from input are checked against a limit first. */
#pragma once

#include "core/base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Passes on another allocator's result, or aborts if it is NULL. */
NEVER_NULL void *xcheck(void *allocated);

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* NULL stays NULL. */
char *xstrdup(const char *text);

/* Frees *field and stores a copy of `text`, which may be NULL or point into *field. */
void xreplace(char **field, const char *text);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Makes room for `needed` elements in a growing array. New elements are not zeroed. */
#define RESERVE(array, capacity, needed) \
    ((array) = array_reserve((array), &(capacity), (needed), sizeof(*(array))))
void *array_reserve(void *array, size_t *capacity, size_t needed, size_t size);

/* Appends to a struct that has `items`, `count` and `capacity`. */
#define APPEND(list, ...) \
    (RESERVE((list)->items, (list)->capacity, (list)->count + 1), \
     (list)->items[(list)->count++] = (__VA_ARGS__))
