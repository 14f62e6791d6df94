#include "core/format/text/sections_text.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/text.h"

#define TITLE_WIDTH 9

void blocks_write_line(struct buffer *out, const char *title, const char *format, ...) {
    CLEANUP_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(out, "  %-*s%s\n", TITLE_WIDTH, title,
                  text_make_printable(xcheck(length < 0 ? NULL : text)));
}

char *block_line_join(const struct block_line *line) {
    return xasprintf("%s%s%s", line->name, *line->name ? ": " : "", line->text);
}

void blocks_write(const struct block_list *blocks, struct buffer *out) {
    FOREACH (line, blocks->items, blocks->count) {
        CLEANUP_FREE char *text = block_line_join(line);
        blocks_write_line(out, line->title, "%s", text);
    }
}
