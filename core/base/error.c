#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, int code, const char *format, ...) {
    if (!error)
        return;
    struct error fresh; /* an argument may point into *error */
    va_list arguments;
    va_start(arguments, format);
    errno = -code;
    vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_prefix(struct error *error, const char *format, ...) {
    if (!error)
        return;
    char prefix[sizeof(error->text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof(prefix), format, arguments);
    va_end(arguments);
    error_format(error, 0, "%s%s", prefix, error->text);
}
