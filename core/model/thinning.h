/* Which reports of an attempt stay in its history: all of the last minute, then one a second for five
 * minutes, and so on down to one a day. Ages count back from the attempt's newest report, so the history of
 * a finished attempt stays as it is, and its first and last reports always stay.
 *
 * A point's fate is fixed when it is written. A store notes thinning_expiry_ms beside it, and drops it once
 * a newer report's position is past that. */
#pragma once

#include "core/model/report.h"

#define THINNING_FIRST (-1) /* the position before an attempt's first report */

/* Where a report stands in its attempt: `elapsed_ms` if it has that, else by the wall clock. Not negative. */
int64_t thinning_position_ms(const struct report *report);

/* `previous_ms` is the position of the point before this one. Applied again to a history that is already
 * thinned, the rule gives each point the same expiry or a later one. */
int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms);
