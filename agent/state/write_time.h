/* A line in a journal says when it was written: the first digits of the boot id, and the monotonic clock in
 * ms.
 *
 *   {"written":["6f1c09be",8411200],"job":"etl",...}
 *
 * A reader on the same host can then tell how long an attempt has been silent, however the wall clock has
 * been stepped since. To a reader that does not know the member, the line is an ordinary report. */
#pragma once

#include "core/format/json/json.h"

/* Appends the report as json_write_packed does, with the member "written" first. */
void write_time_put_report(const struct packed_report *report, struct buffer *out);

/* The time since a report's object was written. -1 if it does not say, or is of another boot or host. */
int64_t write_time_age_ms(const json_t *object);
