/* Inherited perf counters: the CPU time of children that nobody waits for, without privilege. They slow the
 * worker's forks and context switches, so they go only where they are needed or asked for. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* Starts as {0}. */
struct perf_counters {
    int *items;
    size_t count, capacity;
    int64_t stolen_before_ns; /* the host's, when the first was added */
};

void perf_counters_done(struct perf_counters *counters);

/* Starts counting a process and all that it makes from now on. -ENOSPC means that `counters` is full. */
int perf_counters_add(struct perf_counters *counters, pid_t pid);

/* perf's clock also runs while a hypervisor has the CPU. This is the most that it can have gained so. */
int64_t perf_counters_stolen_ns(const struct perf_counters *counters);

/* The sum of them all, ended tasks included but for their last moments. */
int64_t perf_counters_read_ns(const struct perf_counters *counters);
