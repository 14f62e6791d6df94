#include "core/model/thinning.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* The first point in each step is kept for that step's time. Each step divides the one above it. */
static const struct {
    int64_t step_ms, kept_ms;
} tiers[] = {
    {DAY, INT64_MAX},   {HOUR, 14 * DAY},           {10 * MINUTE, 2 * DAY},
    {MINUTE, 4 * HOUR}, {10 * SECOND, 30 * MINUTE}, {SECOND, 5 * MINUTE},
};

int64_t thinning_position_ms(const struct report *report) {
    return report->elapsed_ms >= 0 ? report->elapsed_ms : MAX(report->time_ms - report->started_ms, 0);
}

int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms) {
    FOREACH (tier, tiers, ELEMENTSOF(tiers))
        if (previous_ms < 0 || previous_ms / tier->step_ms != position_ms / tier->step_ms)
            return saturating_add(position_ms, tier->kept_ms);
    return saturating_add(position_ms, MINUTE);
}
