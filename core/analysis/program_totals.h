/* Makes the rows of programs add up to the counters of CPU time and of bytes read and written. */
#pragma once

#include "core/model/report.h"

/* Puts what the counters have beyond the rows under PROGRAM_UNATTRIBUTED. Does nothing if there are no rows.
 */
void programs_add_unattributed(struct measures *measures);

/* For one attempt, whose rows and counters come from different sources and moments. Also takes off what the
 * rows have too much, drops figures that have no counter, and bounds the rows. */
void programs_match_totals(struct measures *measures);
