/* Which reports of an attempt stay in its history. extremes.h says what they take over from the others.
 *
 * All of the last minute stays, then one report a second for five minutes, and so on down to one a day. Ages
 * count back from the attempt's newest report, so the history of a finished attempt stays as it is.
 *
 * The sink drops each report once it has expired. A journal or a backlog has room for only so many, and drops
 * no more than it must: those that have expired, and then those that would leave the smallest gaps. */
#pragma once

#include "core/model/report.h"

#define THINNING_FIRST (-1) /* the position before an attempt's first report */

/* Where a report stands in its attempt: `elapsed_ms` if it has that, else by the wall clock. Not negative. */
int64_t thinning_position_ms(const struct report *report);

/* A report has expired once a newer one's position is past this. `previous_ms` is the position of the report
 * before it. Applied again to a history that is already thinned, the rule gives each report the same expiry
 * or a later one. */
int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms);

/* Chooses `count_max` of the reports at these positions, and returns a flag for each, for the caller to free.
 * The last one always stays, and so do the newest quarter of those chosen, for current rates. */
bool *thinning_choose(const int64_t *positions_ms, size_t count, size_t count_max);
