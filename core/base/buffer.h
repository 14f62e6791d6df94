#pragma once

#include <string.h>

#include "core/base/macros.h"

/* Growing bytes. Starts as {0}. After any append, `data` has a NUL after its `length` bytes. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_done(struct buffer *buffer);

/* For buffer_reserve. */
void buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and a NUL, and returns where they go. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (!buffer->data || buffer->capacity - buffer->length <= extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length) {
    char *end = buffer_reserve(buffer, length);
    if (length > 0)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

static inline void buffer_puts(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_putc(struct buffer *buffer, char character) {
    buffer_append(buffer, &character, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Shortens the buffer to `length` bytes and keeps its memory. */
void buffer_truncate(struct buffer *buffer, size_t length);

/* Empties the buffer and gives its text to the caller to free. Never NULL. */
char *buffer_take(struct buffer *buffer);
