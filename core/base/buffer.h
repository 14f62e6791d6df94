#pragma once

#include "core/base/macros.h"

/* Growing bytes. Starts as {0}. After any append, `data` has a NUL after its `length` bytes. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_done(struct buffer *buffer);

/* Makes room for `extra` more bytes and a NUL, and returns where they go. */
char *buffer_reserve(struct buffer *buffer, size_t extra);

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Shortens the buffer to `length` bytes and keeps its memory. */
void buffer_truncate(struct buffer *buffer, size_t length);

/* Empties the buffer and gives its text to the caller to free. Never NULL. */
char *buffer_take(struct buffer *buffer);
