/* Sections as lines of text. Everything that is appended is safe to print on a terminal. */
#pragma once

#include "core/format/text/sections.h"

void sections_write(const struct section_list *sections, struct buffer *out);

/* Appends one line in the same form. `title` may be "", to continue a section. */
void sections_write_line(struct buffer *out, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);

/* Returns "NAME: TEXT", or the text alone, for the caller to free. */
char *section_line_join(const struct section_line *line);
