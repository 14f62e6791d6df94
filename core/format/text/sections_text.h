/* Blocks as lines of text. Everything that is appended is safe to print on a terminal. */
#pragma once

#include "core/format/text/sections.h"

void blocks_write(const struct block_list *blocks, struct buffer *out);

/* Appends one line in the same form. `title` may be "", to continue a block. */
void blocks_write_line(struct buffer *out, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);

/* Returns "NAME: TEXT", or the text alone, for the caller to free. */
char *block_line_join(const struct block_line *line);
