#include "core/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

#define STDERR_PATH "/proc/self/fd/2"

static bool released, never_wait;

/* O_NONBLOCK keeps the open from waiting for a named pipe's reader. */
static int reopen_stderr(void) {
    int fd = open(STDERR_PATH, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    return fd;
}

void log_release_pipe(void) {
    CLEANUP_CLOSE int trial = reopen_stderr(), handle = open(STDERR_PATH, O_PATH | O_CLOEXEC);
    if (trial >= 0 && handle >= 0 && dup2(handle, STDERR_FILENO) >= 0)
        released = true;
}

void log_never_wait(void) {
    never_wait = true;
}

void log_write(const char *text, size_t length) {
    CLEANUP_CLOSE int reopened = released ? reopen_stderr() : -1;
    int fd = released ? reopened : STDERR_FILENO;
    if (!never_wait || poll(&(struct pollfd){fd, POLLOUT}, 1, 0) > 0)
        dprintf(fd, "%.*s", (int)length, text);
}

PRINTF_LIKE(2, 0) static void log_line(const char *level, const char *format, va_list arguments) {
    int saved = errno;
    char line[2048];
    size_t length = (size_t)snprintf(line, 128, "%.64s: %s", program_invocation_short_name, level);
    errno = saved;
    vsnprintf(line + length, sizeof(line) - length, format, arguments);
    text_make_printable(line);
    length = strlen(line);
    line[length] = '\n';
    log_write(line, length + 1);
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
