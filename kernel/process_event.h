/* The start, exec and end of a process, as the kernel tracer or perf reports them. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* In the order in which they can befall a process. */
enum process_event_kind {
    PROCESS_FORKED,
    PROCESS_EXECUTED,
    PROCESS_THREAD_BEGAN, /* from perf, for each thread but the first */
    PROCESS_THREAD_ENDED, /* from perf; the last one ends the process */
    PROCESS_THREAD_USED,  /* from perf, just after that: the thread's time on one CPU */
    PROCESS_EXITED,       /* from the tracer; as the next, but without the process's last moments */
    PROCESS_ENDED,        /* from the tracer, with all that the process itself used */
};

struct process_event {
    enum process_event_kind kind;
    pid_t pid, parent; /* in the agent's PID namespace; the parent only for PROCESS_FORKED */
    uint32_t slot;     /* from the tracer */
    int status;        /* for the last two: as wait gives it, or -1 if there is none yet */
    int64_t time_ns;   /* monotonic */
    union {
        char name[16]; /* for PROCESS_EXECUTED */
        struct {
            int64_t cpu_ns, read_bytes, write_bytes;
            int64_t rss_peak_bytes; /* 0 if unknown */
        };
    };
};

/* Starts as {0}. */
struct process_events {
    struct process_event *items;
    size_t count, capacity;
};

/* Orders them by slot, and then by time. */
void process_events_sort(struct process_events *events);
