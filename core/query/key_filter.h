/* Chooses series, as `--key` and the `key` parameter do. A filter is a list of names and whole keys. A name
 * passes all its series, a whole key passes only itself, and an empty list passes everything. */
#pragma once

#include "core/model/report.h"

bool key_filter_passes(const struct text_list *filter, const char *key);

/* A help text or a reason can be filed under a bare name. It passes if any series of that name could. */
bool key_filter_passes_note(const struct text_list *filter, const char *subject);

/* Removes the counters, gauges, peaks and summaries that do not pass, and the programs unless the name
 * "programs" does. */
void key_filter_apply(const struct text_list *filter, struct measures *measures);

/* Removes the notes that do not pass. */
void key_filter_apply_to_notes(const struct text_list *filter, struct text_map *notes);
