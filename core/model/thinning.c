#include "core/model/thinning.h"

#include <assert.h>
#include <string.h>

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
    assert(report);
    return report->elapsed_ms >= 0 ? report->elapsed_ms : MAX(report->time_ms - report->started_ms, 0);
}

int64_t thinning_expiry_ms(int64_t previous_ms, int64_t position_ms) {
    FOREACH (tier, tiers, ELEMENTSOF(tiers))
        if (previous_ms < 0 || previous_ms / tier->step_ms != position_ms / tier->step_ms)
            return saturating_add(position_ms, tier->kept_ms);
    return saturating_add(position_ms, MINUTE);
}

static double seq_at(const char *items, size_t size, size_t index) {
    int64_t seq;
    memcpy(&seq, items + index * size, sizeof(seq));
    return (double)seq;
}

size_t thinning_to_count(void *items, size_t count, size_t size, size_t count_max) {
    assert(items || count == 0);
    if (count <= count_max)
        return count;
    size_t newest = MAX(count_max / 4, 1), old = count - newest, kept = 0;
    /* The older seqs are divided into equal slots, and the first item in each slot stays. */
    double first = seq_at(items, size, 0), span = seq_at(items, size, old) - first;
    double slots = count_max > newest ? (double)(count_max - newest) : 0;
    int64_t last_slot = slots > 0 ? -1 : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t slot = (int64_t)((seq_at(items, size, i) - first) * slots / (span + 1));
        if (i >= old || slot != last_slot)
            memmove((char *)items + kept++ * size, (char *)items + i * size, size);
        last_slot = slot;
    }
    return kept;
}
