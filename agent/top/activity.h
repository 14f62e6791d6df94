/* What one worker is doing now, from the change between its last two reports. */
#pragma once

#include "core/model/report.h"

/* Appends tables, with an empty line after each: for a running worker, its live programs and busy schemes;
 * for one that has ended, what its programs used; and then its steps. `earlier` is the report before, or
 * NULL. Safe to print on a terminal. */
void activity_write(const struct report *report, const struct report *earlier, struct buffer *out);
