/* Which reports of an attempt stay in its history. Under either rule the last report stays.
 *
 * A sink thins by age. It keeps all of the last minute, then one report a second for five minutes, and so on
 * down to one a day. Ages count back from the attempt's newest report, so the history of a finished attempt
 * stays as it is. The store notes thinning_expiry_ms beside each point, and drops the point once a newer
 * report's position is past that.
 *
 * A journal thins to a count, because it has a limit in bytes and is rewritten as a whole. */
#pragma once

#include "core/model/report.h"

#define THINNING_FIRST (-1) /* the position before an attempt's first report */

/* Where a report stands in its attempt: `elapsed_ms` if it has that, else by the wall clock. Not negative. */
int64_t thinning_position_ms(const struct report *report);

/* `previous_ms` is the position of the point before this one. Applied again to a history that is already
 * thinned, the rule gives each point the same expiry or a later one. */
int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms);

/* Keeps about `count_max` items: the newest quarter, for current rates, and an even spread of the rest. Each
 * item is `size` bytes long and begins with its report's int64_t seq, which rises. Returns how many are left.
 */
size_t thinning_to_count(void *items, size_t count, size_t size, size_t count_max);
