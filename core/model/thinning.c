#include "core/model/thinning.h"

#include <assert.h>
#include <stdlib.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* The first point in each step is kept for that step's time. Each step divides the one above it. */
static const struct tier {
    int64_t step_ms, kept_ms;
} tiers[] = {
    {DAY, INT64_MAX},   {HOUR, 14 * DAY},           {10 * MINUTE, 2 * DAY},
    {MINUTE, 4 * HOUR}, {10 * SECOND, 30 * MINUTE}, {SECOND, 5 * MINUTE},
    {1, MINUTE},
};

int64_t thinning_position_ms(const struct report *report) {
    assert(report);
    return report->elapsed_ms >= 0 ? report->elapsed_ms : MAX(report->time_ms - report->started_ms, 0);
}

/* The coarsest tier in which the report is the first of its step, or else the finest. */
static const struct tier *find_tier(int64_t previous_ms, int64_t position_ms) {
    FOREACH (tier, tiers, ELEMENTSOF(tiers))
        if (previous_ms < 0 || previous_ms / tier->step_ms != position_ms / tier->step_ms)
            return tier;
    return &tiers[ELEMENTSOF(tiers) - 1];
}

int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms) {
    return saturating_add(position_ms, find_tier(previous_ms, position_ms)->kept_ms);
}

/* The longest step that begins with this report, counting those of 2, 4, 8... times its tier's. Dropping the
 * reports with the shortest leaves the others evenly spread. */
static int64_t find_step_ms(int64_t previous_ms, int64_t position_ms) {
    if (previous_ms < 0)
        return INT64_MAX;
    const struct tier *tier = find_tier(previous_ms, position_ms);
    int64_t cycle_ms = tier == tiers ? INT64_MAX : tier[-1].step_ms, step_ms = tier->step_ms;
    for (int64_t changed = previous_ms % cycle_ms / step_ms ^ position_ms % cycle_ms / step_ms; changed > 1;
         changed /= 2)
        step_ms *= 2;
    return step_ms;
}

struct candidate {
    bool expired;
    int64_t step_ms;
    size_t index;
};

/* The first to be dropped comes first. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return b->expired - a->expired
               ?: (a->step_ms > b->step_ms) - (a->step_ms < b->step_ms)
               ?: (a->index > b->index) - (a->index < b->index);
}

bool *thinning_choose(const int64_t *positions_ms, size_t count, size_t count_max) {
    assert(positions_ms && count > 0);
    size_t chosen = MIN(MAX(count_max, 1), count), old = count - MAX(chosen / 4, 1);
    bool *kept = xcalloc(count, sizeof(*kept));
    CLEANUP_FREE struct candidate *candidates = xcalloc(count, sizeof(*candidates));
    for (size_t i = 0; i < old; i++) {
        int64_t previous_ms = i > 0 ? positions_ms[i - 1] : THINNING_FIRST;
        candidates[i] =
            (struct candidate){thinning_expiry_ms(previous_ms, positions_ms[i]) < positions_ms[count - 1],
                               find_step_ms(previous_ms, positions_ms[i]), i};
    }
    qsort(candidates, old, sizeof(*candidates), compare_candidates);
    for (size_t i = count - chosen; i < count; i++)
        kept[i < old ? candidates[i].index : i] = true;
    return kept;
}
