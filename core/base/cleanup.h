/* Scoped cleanup:
 *   CLEANUP_FREE char *path = xasprintf(...);
 *   CLEANUP_CLOSE int fd = open(...);
 *   CLEANUP(buffer_done) struct buffer text = {0}; */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define CLEANUP_FREE CLEANUP(freep)
#define CLEANUP_CLOSE CLEANUP(closep)

/* Defines `function`p, for CLEANUP on a pointer that `function` releases. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type
#define DEFINE_CLEANUP(type, function) \
    __attribute__((unused)) static inline void function##p(type *pointer) { \
        if (*pointer) \
            function(*pointer); \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* These move a value out of a variable under CLEANUP. */
#define TAKE_POINTER(variable) TAKE_VALUE(variable, NULL)
#define TAKE_FD(variable) TAKE_VALUE(variable, -1)
#define TAKE_VALUE(variable, empty) \
    ({ \
        __typeof__(variable) taken_ = (variable); \
        (variable) = (empty); \
        taken_; \
    })

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
static inline void closep(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

DEFINE_CLEANUP(DIR *, closedir)
