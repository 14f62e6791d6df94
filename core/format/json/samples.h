/* A report's samples, which only a journal's line and a push have:
 *   "samples":{"rss_bytes":[[81000,5230592],[82000,9100288]]} */
#pragma once

#include "core/format/json/tokens.h"
#include "core/model/report.h"

#define JSON_SAMPLES_OPENING ",\"samples\":{"

/* Appends the member, unless there is no sample. */
void json_put_samples(const struct sample_map *samples, struct buffer *out);

/* Adds the member to the report that has just been written to `out`. */
void json_add_samples(const struct sample_map *samples, struct buffer *out);

/* Reads the pairs of one series, none of which may be later than `until_ms`. */
int json_get_sample_line(const struct json_token *pairs, int64_t until_ms, struct sample_line *line,
                         struct error *error);
