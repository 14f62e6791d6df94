#pragma once

#include "core/base/buffer.h"
#include "core/model/report.h"

/* Appends the short account of one attempt that `run` prints when its command has ended. */
void exit_summary_write(const struct report *report, struct buffer *out);
