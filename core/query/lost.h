/* When a running attempt is shown as lost. An attempt that reports every 20 s is lost 60 s after its last
 * report; one that reports every second is lost after the minimum, which is 30 s unless a sink sets another.
 *
 * The caller chooses the clock. A sink counts only the time for which it has been listening, so that its own
 * downtime loses nobody. A state directory counts from the time of the last report. */
#pragma once

#include "core/model/report.h"

#define LOST_MINIMUM_MS 30000

/* How long the attempt may be silent after this report. */
int64_t lost_after_ms(const struct report *report, int64_t minimum_ms);

/* The state to show at `now_ms` for an attempt that last reported `state`, and had to report again before
 * `deadline_ms`. */
enum report_state lost_check(enum report_state state, int64_t deadline_ms, int64_t now_ms);

/* Is the attempt still running, when this report, its last, is `silence_ms` old? Uses the usual minimum. */
bool lost_still_runs(const struct report *report, int64_t silence_ms);
