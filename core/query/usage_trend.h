/* CPU time by when runs started, in a few periods of equal length. The runs come one by one and their span is
 * not known beforehand, so the periods begin a minute long, and are merged whenever a run lies beyond them.
 */
#pragma once

#include "core/base/macros.h"

#define TREND_PERIODS_MAX 12

/* Starts as {0}. */
struct usage_trend {
    int64_t period_ms;                /* 0 while it is empty */
    size_t count;                     /* periods, up to the oldest that has a run */
    double cpu_ns[TREND_PERIODS_MAX]; /* the newest first */
};

/* `age_ms` counts back from the end of the newest period, and is not negative. */
void usage_trend_add(struct usage_trend *trend, int64_t age_ms, double cpu_ns);

/* Makes the periods as long and as many as those of a trend that has had every age that this one has. */
void usage_trend_align(struct usage_trend *trend, const struct usage_trend *widest);
