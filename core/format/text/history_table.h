/* A history for people. Each function shows the lines that pass `keys`, in that order. */
#pragma once

#include "core/query/history_attempts.h"

/* Appends a row with a sparkline for each line. All the attempts, of which there is at least one, share one
 * axis of time. */
void history_table_write(const struct attempt_histories *attempts, const struct text_list *keys,
                         struct buffer *out);

/* Appends such rows for the end of one attempt, and then a row for each moment at which it was sampled. */
void history_table_write_tail(const struct attempt_history *attempt, const struct text_list *keys,
                              int64_t tail_ms, struct buffer *out);
