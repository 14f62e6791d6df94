/* Names the processes that live between two samples, by perf, where there is no kernel tracer. perf slows the
 * making of tasks, so unless it is asked for, it goes only below a process whose unseen children turn out to
 * matter, waits while that process seems to do little but fork, and is taken off again if it costs too much
 * there. */
#pragma once

#include "collectors/programs/record_table.h"

/* Starts as {0}, but for `exact`. */
struct short_lived {
    bool exact; /* follow the root from its start, whatever that costs */
    enum {
        SHORT_LIVED_POSSIBLE,
        SHORT_LIVED_REFUSED,
        SHORT_LIVED_COSTLY,
    } state;
    int refusal; /* the negative errno behind SHORT_LIVED_REFUSED */
    struct perf_stream **items;
    size_t count, capacity;
    int64_t tasks, cost_ns;                   /* since the first stream was opened */
    int64_t cpu_before_ns;                    /* the worker's, until then */
    int64_t sampled_cpu_ns, forking_until_ns; /* both on the scale of the worker's CPU time */
};

void short_lived_done(struct short_lived *short_lived);

/* Applies the events since the sample before. */
void short_lived_read(struct short_lived *short_lived, struct record_table *table,
                      const struct snapshot *snapshot);

/* Call it once the sample's records are settled. */
void short_lived_extend(struct short_lived *short_lived, struct record_table *table,
                        const struct snapshot *snapshot);
