#pragma once

#include "core/base/buffer.h"
#include "core/model/report.h"

/* Appends the short account of one attempt that `run` prints when its command has ended. `state_dir` is the
 * directory that `proctally dump` must be told of to find the attempt, or NULL. */
void exit_summary_write(const struct report *report, const char *state_dir, struct buffer *out);
