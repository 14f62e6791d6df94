#include "core/query/lost.h"

#include <assert.h>

#define LOST_INTERVALS 3

int64_t lost_after_ms(const struct report *report, int64_t minimum_ms) {
    assert(report);
    int64_t interval_ms = MIN(report->report_interval_ms, INT64_MAX / LOST_INTERVALS);
    return MAX(interval_ms * LOST_INTERVALS, minimum_ms);
}

enum report_state lost_check(enum report_state state, int64_t deadline_ms, int64_t now_ms) {
    return state == REPORT_RUNNING && now_ms >= deadline_ms ? REPORT_LOST : state;
}

bool lost_still_runs(const struct report *report, int64_t silence_ms) {
    assert(report);
    return lost_check(report->state, lost_after_ms(report, LOST_MINIMUM_MS), silence_ms) == REPORT_RUNNING;
}
