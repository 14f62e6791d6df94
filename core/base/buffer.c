#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/alloc.h"

void buffer_done(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra) {
    RESERVE(buffer->data, buffer->capacity, MAX(buffer->length + extra + 1, 64));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t wanted = 32;;) {
        char *end = buffer_reserve(buffer, wanted);
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        wanted = (size_t)MAX(length, 0);
        if (wanted < room) {
            buffer_truncate(buffer, buffer->length + wanted);
            return;
        }
    }
}

void buffer_truncate(struct buffer *buffer, size_t length) {
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

char *buffer_take(struct buffer *buffer) {
    char *text = buffer->data ? xreallocarray(buffer->data, buffer->length + 1, 1) : xcalloc(1, 1);
    text[buffer->length] = '\0';
    *buffer = (struct buffer){0};
    return text;
}
