/* Aligned columns, on libsmartcols. Cells may hold any bytes; what comes out is safe on a terminal. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cleanup.h"

#define GRID_ABSENT "-"

struct grid;

/* `headings` ends with NULL. One that starts with '>' is for a column that is aligned to the right. */
struct grid *grid_new(const char *const *headings);
void grid_free(struct grid *grid);
DEFINE_CLEANUP(struct grid *, grid_free)

/* Fills the next cell, starting a new row where one is due. */
void grid_add(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

void grid_write(struct grid *grid, struct buffer *out);
void grid_write_markdown(struct grid *grid, struct buffer *out);
