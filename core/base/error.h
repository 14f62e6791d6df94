/* Library code returns a negative errno and describes the failure here; only the top logs it. */
#pragma once

#include <errno.h>

#include "core/base/macros.h"

struct error {
    char text[512];
};

/* Both accept a NULL `error`. In a format, %m is the text of `code`. */
void error_format(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Describes a failure and yields `code`, a negative errno:
 *   return error_set(error, -errno, "cannot read %s: %m", path); */
#define error_set(error, code, ...) \
    ({ \
        int code_ = (code); \
        error_format((error), code_, __VA_ARGS__); \
        code_ < 0 ? code_ : -EIO; \
    })

/* Puts context before the description that a callee left, and yields `code`:
 *   return error_wrap(error, r, "report %zu: ", index); */
#define error_wrap(error, code, ...) (error_prefix((error), __VA_ARGS__), (code))
