/* The figures by which `diff --baseline` passes or fails a run. */
#pragma once

#include "core/base/error.h"
#include "core/query/run_record.h"

/* Starts as {0}. */
struct run_gate {
    struct gate_row {
        char *subject; /* for people: "peak memory", "step train.py" */
        char *key;     /* whose name tells the unit */
        char *step;    /* or NULL */
        double value;
        struct spread spread;
    } * items;
    size_t count, capacity;
};

void run_gate_done(struct run_gate *gate);

/* Adds the figures by which `runs` marks a run (run_baseline.h). */
void run_gate_add_usual(struct run_gate *gate, const struct run_record *run,
                        const struct run_record_list *baseline);

/* Adds what comparison_limit would set a limit on, and fails as that does. The spread then reaches at least
 * `fraction` from the median. */
int run_gate_add_limit(struct run_gate *gate, const struct run_record *run,
                       const struct run_record_list *baseline, const char *key, double fraction,
                       struct error *error);

static inline bool gate_row_fails(const struct gate_row *row) {
    return row->value > row->spread.high;
}
