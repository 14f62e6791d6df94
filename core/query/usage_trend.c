#include "core/query/usage_trend.h"

#include <assert.h>

#define MINUTE_MS 60000

/* Each length is a multiple of the one before: 1, 5, 15 and 30 minutes, 1, 3, 6 and 12 hours, then 1, 2, 4
 * days. */
static int64_t growth_after(int64_t period_ms) {
    int64_t minutes = period_ms / MINUTE_MS;
    return minutes == 1 ? 5 : minutes == 5 || minutes == 60 ? 3 : 2;
}

static void merge_periods(struct usage_trend *trend) {
    size_t growth = (size_t)growth_after(trend->period_ms);
    struct usage_trend merged = {trend->period_ms * (int64_t)growth, howmany(trend->count, growth)};
    for (size_t i = 0; i < trend->count; i++)
        merged.cpu_ns[i / growth] += trend->cpu_ns[i];
    *trend = merged;
}

void usage_trend_add(struct usage_trend *trend, int64_t age_ms, double cpu_ns) {
    assert(trend && age_ms >= 0);
    trend->period_ms = trend->period_ms ?: MINUTE_MS;
    while (age_ms / TREND_PERIODS_MAX >= trend->period_ms)
        merge_periods(trend);
    size_t period = (size_t)(age_ms / trend->period_ms);
    trend->cpu_ns[period] += cpu_ns;
    trend->count = MAX(trend->count, period + 1);
}

void usage_trend_align(struct usage_trend *trend, const struct usage_trend *widest) {
    assert(trend && widest);
    if (trend->period_ms == 0)
        return;
    while (trend->period_ms < widest->period_ms)
        merge_periods(trend);
    trend->count = widest->count;
}
