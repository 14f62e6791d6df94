/* The points of a history for programs to read, as docs/history.md describes them. With a `tail_ms` above 0,
 * each attempt has only the points of its last so many milliseconds. */
#pragma once

#include "core/query/history_attempts.h"

void history_write_json(const struct attempt_histories *attempts, int64_t tail_ms, struct buffer *out);
void history_write_csv(const struct attempt_histories *attempts, int64_t tail_ms, struct buffer *out);
