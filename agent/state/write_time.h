/* A line in a journal says when it was written, by the start of the boot id and the monotonic clock, in ms:
 *
 *   {"written":["6f1c09be",8411200],"job":"etl",...}
 *
 * A reader on the same host can then tell how long an attempt has been silent, however the wall clock has
 * been stepped since. To a reader that does not know the member, the line is an ordinary report. */
#pragma once

#include "core/format/json/json.h"

/* As json_write_report, with the member "written". */
void write_time_put_report(const struct report *report, struct buffer *out);

/* The time since a report's object was written. -1 if it has no stamp, or one of another boot or host. */
int64_t write_time_age_ms(const json_t *object);
