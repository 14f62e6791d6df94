/* A run's workers, each with its attempts merged. */
#pragma once

#include "core/model/report.h"

/* Starts as {0}, and borrows the reports. In the order of the workers' names. */
struct worker_sum_list {
    struct worker_sum {
        const struct report *latest;
        size_t attempts;
        int64_t elapsed_ms; /* of all its attempts */
        struct measures totals;
        bool enclosed; /* it ran inside another worker, whose figures include its own */
    } * items;
    size_t count, capacity;
};

void worker_sums_compute(const struct report_list *run, struct worker_sum_list *ret);
void worker_sum_list_done(struct worker_sum_list *list);
