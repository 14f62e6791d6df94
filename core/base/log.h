/* One line a message on stderr, safe from any thread. Control characters never reach the terminal. */
#pragma once

#include "core/base/macros.h"

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_info(const char *format, ...) PRINTF_LIKE(1, 2);

/* Warns unless *complained is set, then sets it. Clear it when the trouble has passed. */
#define log_complain(complained, ...) \
    do { \
        if (!*(complained)) \
            log_warning(__VA_ARGS__); \
        *(complained) = true; \
    } while (0)
