#include "core/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"

void *xcheck(void *allocated) {
    if (!allocated) {
        log_error("out of memory");
        abort();
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size) {
    return xcheck(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *memory, size_t count, size_t size) {
    return xcheck(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *xstrndup(const char *text, size_t length) {
    return xcheck(strndup(text, length));
}

char *xstrdup(const char *text) {
    return text ? xcheck(strdup(text)) : NULL;
}

char *xasprintf(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return xcheck(length < 0 ? NULL : text);
}

void xreplace(char **field, const char *text) {
    char *copy = xstrdup(text);
    free(*field);
    *field = copy;
}

void *array_reserve(void *array, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return array;
    *capacity = MAX(needed, *capacity + *capacity / 2 + 1);
    return xreallocarray(array, *capacity, size);
}
