/* Inherited perf counters: the CPU time of children that nobody waits for, without privilege. They slow the
 * worker's forks and context switches, so they go only where they are needed or asked for. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* Starts as {0}. */
struct meters {
    int *items;
    size_t count, capacity;
};

void meters_done(struct meters *meters);

/* Starts counting a process and all that it makes from now on. */
int meters_add(struct meters *meters, pid_t pid);

/* The sum of them all, ended tasks included but for their last moments. */
int64_t meters_read_ns(const struct meters *meters);
