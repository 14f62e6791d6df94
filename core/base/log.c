#include "core/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/text.h"

PRINTF_LIKE(2, 0) static void log_line(const char *level, const char *format, va_list arguments) {
    int saved = errno;
    char line[2048];
    size_t length = (size_t)snprintf(line, 128, "%.64s: %s", program_invocation_short_name, level);
    errno = saved;
    vsnprintf(line + length, sizeof(line) - length, format, arguments);
    text_make_printable(line);
    length = strlen(line);
    line[length] = '\n';
    file_write_all(STDERR_FILENO, line, length + 1);
    errno = saved;
}

#define DEFINE_LEVEL(function, level) \
    void function(const char *format, ...) { \
        va_list arguments; \
        va_start(arguments, format); \
        log_line(level, format, arguments); \
        va_end(arguments); \
    }

DEFINE_LEVEL(log_error, "")
DEFINE_LEVEL(log_warning, "warning: ")
DEFINE_LEVEL(log_info, "")
