/* Keeps a slow read within a share of one core, and so also the time for which it can hold up the worker. */
#pragma once

#include "collectors/snapshot.h"
#include "core/base/clock.h"

/* A read is paid for by a pause this many times as long. */
#define BUDGET_PAUSE_FACTOR 100

/* This much of a pause can be saved up, which pays for 100 ms of reading. */
#define BUDGET_SAVINGS_NS (10 * NS_PER_S)

/* What smaps_rollup takes for so many processes with so much RSS. */
static inline int64_t budget_rollup_ns(size_t processes, int64_t rss_bytes) {
    return (int64_t)processes * 30 * NS_PER_US + rss_bytes / 80;
}

/* Starts as {0}. */
struct read_budget {
    int64_t paid_until_ns;
};

static inline bool budget_allows(struct read_budget *budget, int64_t now_ns, int64_t expected_ns) {
    int64_t price_ns = expected_ns * BUDGET_PAUSE_FACTOR;
    int64_t earliest_ns =
        now_ns - (budget->paid_until_ns ? MAX(price_ns, BUDGET_SAVINGS_NS) : BUDGET_SAVINGS_NS);
    if (!budget->paid_until_ns || budget->paid_until_ns < earliest_ns)
        budget->paid_until_ns = earliest_ns;
    return budget->paid_until_ns + price_ns <= now_ns;
}

static inline void budget_charge(struct read_budget *budget, int64_t cost_ns) {
    budget->paid_until_ns += cost_ns * BUDGET_PAUSE_FACTOR;
}

/* Most reads end by then, so their figures are those of this sample. All workers share the wait. */
static inline int64_t budget_deadline_ns(const struct snapshot *snapshot) {
    int64_t share_ns = snapshot->previous_ns ? (snapshot->now_ns - snapshot->previous_ns) / 8 : 0;
    return snapshot->now_ns +
           (snapshot->final ? 500 * NS_PER_MS : MIN(MAX(share_ns, 2 * NS_PER_MS), 50 * NS_PER_MS));
}
