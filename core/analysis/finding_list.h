/* What a finding is. findings.h looks for them. */
#pragma once

#include "core/model/report.h"

/* Gravest first. */
enum finding_kind {
    FINDING_DIED,
    FINDING_OVER_REQUEST,
    FINDING_MEMORY_GROWTH,
    FINDING_STRAGGLER,
    FINDING_GPU_IDLE,
    FINDING_GC_SHARE,
    FINDING_IO_STORM,
    FINDING_WAITING,
};

enum finding_cause {
    CAUSE_UNKNOWN,

    /* Of a death. */
    CAUSE_OOM_KILL,   /* the cgroup counted one */
    CAUSE_KILLED,     /* SIGKILL or exit 137, with no proof of who sent it */
    CAUSE_SIGNAL,     /* any other signal */
    CAUSE_HEAP_FULL,  /* an error exit or an abort, with the managed heap at its limit */
    CAUSE_PIDS_LIMIT, /* a failure after the cgroup refused a fork */
    CAUSE_EXIT_CODE,
    CAUSE_LOST,

    /* Of a straggler. */
    CAUSE_MORE_DATA,
    CAUSE_GC,
    CAUSE_CPU_STARVED,
    CAUSE_STOPPED,
    CAUSE_MORE_CPU,

    /* Of a straggler, or of a worker that mostly waits or leaves its GPU idle. */
    CAUSE_DISK,
    CAUSE_NETWORK,
    CAUSE_PIPE,
    CAUSE_LOCK,
    CAUSE_SLEEP,
    CAUSE_THROTTLED,

    /* Of a storm of I/O calls. */
    CAUSE_SMALL_READS,
    CAUSE_SMALL_WRITES,
    CAUSE_METADATA,

    /* Which resource is over its request, or growing. */
    CAUSE_MEMORY,
    CAUSE_CPU,
    CAUSE_GPU_MEMORY,
};

struct finding {
    enum finding_kind kind;
    enum finding_cause cause;
    const struct report *report; /* the attempt, borrowed from the list that was given */
    char *text;              /* a sentence without its subject, the worker; it may quote a report's text */
    double seconds_left;     /* for growth: until the memory request is reached; else NAN */
    double bytes_per_second; /* for growth; else 0 */
};

/* Starts as {0}. */
struct finding_list {
    struct finding *items;
    size_t count, capacity;
};
