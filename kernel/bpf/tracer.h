/* The kernel tracer: exact membership, CPU and I/O for any tree, given CAP_BPF and CAP_PERFMON. Each worker
 * has a slot, and each of its tasks a mark that names the slot. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"
#include "kernel/bpf/shared.h"
#include "kernel/process_event.h"
#include "kernel/usage.h"

struct tracer;

/* Call it before the process has a second thread. */
int tracer_open(struct tracer **ret, struct error *error);
void tracer_close(struct tracer *tracer);

/* The maps of marks and of missed events, for other kernel programs to share. They stay the tracer's. */
int tracer_marks_fd(const struct tracer *tracer);
int tracer_missed_fd(const struct tracer *tracer);

/* Returns 0 when there is no room. A slot's number is never used again. */
uint32_t tracer_add_slot(struct tracer *tracer);
void tracer_remove_slot(struct tracer *tracer, uint32_t slot);

enum mark_flags {
    MARK_FROM_START = 1 << 0, /* count what the process has used so far too */
    MARK_FENCED = 1 << 1,     /* mute any of its offspring that executes the agent */
};

/* Puts a process in a slot, unless it was born there; it and its offspring count from the next sweep on.
 * Returns 1 if it needs that sweep. */
int tracer_mark(struct tracer *tracer, pid_t pid, uint32_t slot, unsigned flags,
                int64_t old_high_water_bytes);

/* Stops counting a process, and the children that it makes from now on. */
void tracer_mute(struct tracer *tracer, pid_t pid);

/* 0 for a process in no slot. */
uint32_t tracer_slot_of(struct tracer *tracer, pid_t pid);

/* Brings every slot up to date with its living tasks. It visits each task on the host. */
int tracer_sweep(struct tracer *tracer);

/* Likewise for one process, at a cost that does not grow with the host's tasks. Fails before Linux 6.1. */
int tracer_sweep_process(struct tracer *tracer, pid_t pid);

/* Adds the starts, execs and ends of all slots' processes since the last call. */
void tracer_take_events(struct tracer *tracer, struct process_events *into);

struct traced {
    struct usage usage;
    struct traffic unmarked; /* the part of that which tasks used before they were marked */
    int64_t cpu_wait_ns, high_water_bytes;
    bool fenced_off; /* a process has been muted for executing the agent */
    bool events_lost;
    int64_t running_tasks;
    int64_t open_tasks; /* running, or not yet counted to their very end */
    const char *gap;    /* why the figures may be short, or NULL */
};

/* A failure leaves the figures in `ret` as they were, and sets its `gap`. */
int tracer_read(struct tracer *tracer, uint32_t slot, struct traced *ret);
