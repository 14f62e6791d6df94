/* Why an attempt died, from its last report. */
#pragma once

#include "core/analysis/finding_list.h"
#include "core/base/buffer.h"

/* Adds a sentence without its subject to `text`. For an attempt that came to no harm, it adds nothing and
 * returns CAUSE_UNKNOWN. */
enum finding_cause death_describe(const struct report *report, struct buffer *text);

/* Does the report of a death hint at an OOM kill that it cannot prove? */
bool death_hints_at_oom(const struct report *report);
