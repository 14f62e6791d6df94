#include "core/format/text/sections_text.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/base/text.h"

#define TITLE_WIDTH 9

void sections_write_line(struct buffer *out, const char *title, const char *format, ...) {
    assert(out && title && format);
    CLEANUP_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(out, "  %-*s%s\n", TITLE_WIDTH, title,
                  text_make_printable(xcheck(length < 0 ? NULL : text)));
}

char *section_line_join(const struct section_line *line) {
    assert(line);
    return xasprintf("%s%s%s", line->name, *line->name ? ": " : "", line->text);
}

void sections_write(const struct section_list *sections, struct buffer *out) {
    assert(sections && out);
    FOREACH (line, sections->items, sections->count) {
        CLEANUP_FREE char *text = section_line_join(line);
        sections_write_line(out, line->title, "%s", text);
    }
}
