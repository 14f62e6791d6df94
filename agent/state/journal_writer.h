/* The output that writes the state directory. It releases each report to the lanes that push once it is on
 * disk, so a kill loses nothing unsent. */
#pragma once

#include "agent/engine/push_gate.h"

extern const struct output_type journal_writer_output;

/* `state_dir` is as for state_dir_open. The gate and the counters must outlive the output. */
void *journal_writer_new(const char *state_dir, int64_t limit_bytes, struct push_gate *gate,
                         struct output_counters *counters);
