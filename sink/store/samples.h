/* A report's samples as the store keeps them: in its row of `history`, after its numbers. A row from before
 * store version 4 ends with its numbers, and so has none.
 *
 * Each series is its place in the layout, or else 0 and its key; then a count; then for each sample how long
 * before the report it was taken, and its value. */
#pragma once

#include "core/model/extremes.h"
#include "sink/store/rows.h"

void pack_samples(struct moment report, struct buffer *out);

/* Unpacks a row whose layout was unpacked with these `keys`. The measures are in the arena, and the samples
 * are the caller's to release. Returns false if the bytes are damaged. */
bool unpack_point(const struct history_row *row, const struct stored_layout *layout,
                  const struct text_list *keys, struct obstack *arena, struct measures *ret_measures,
                  struct sample_map *ret_samples);
