/* What `diff` says accounts for the changes between two runs. */
#pragma once

#include "core/analysis/attribution.h"
#include "core/format/text/grid.h"

/* Returns a row for each step, program or wait that accounts for a marked change of a main figure, for the
 * caller to write and free; or NULL if there is none. */
struct grid *causes_grid(const struct run_profile *before, const struct run_profile *after);

/* Appends the same rows as the member "causes" of an open JSON object. */
void causes_put_json(const struct run_profile *before, const struct run_profile *after, struct buffer *out);
