/* One line a message on stderr, safe from any thread. Control characters never reach the terminal. */
#pragma once

#include "core/base/macros.h"

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_info(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes text to stderr as it is. */
void log_write(const char *text, size_t length);

/* For a process with one thread, whose stderr is a pipe. It stops counting as a writer, so that the reader
 * can see the end, and opens the pipe anew for each message. Does nothing if this user may not open the pipe.
 */
void log_release_pipe(void);

/* From now on, a message for which stderr has no room is dropped. For a process with one thread. */
void log_never_wait(void);

/* Warns unless *complained is set, then sets it. Clear it when the trouble has passed. */
#define log_complain(complained, ...) \
    do { \
        if (!*(complained)) \
            log_warning(__VA_ARGS__); \
        *(complained) = true; \
    } while (0)
