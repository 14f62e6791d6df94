/* What is wrong with a job, from its reports alone, in O(n log n). docs/decisions.md gives the thresholds. */
#pragma once

#include "core/model/report.h"

/* Gravest first. */
enum finding_kind {
    FINDING_DIED,
    FINDING_OVER_REQUEST,
    FINDING_MEMORY_GROWTH,
    FINDING_STRAGGLER,
    FINDING_GC_SHARE,
};

enum finding_cause {
    CAUSE_UNKNOWN,

    /* Of a death. */
    CAUSE_OOM_KILL,  /* the cgroup counted one */
    CAUSE_KILLED,    /* SIGKILL or exit 137, with no proof of who sent it */
    CAUSE_SIGNAL,    /* any other signal */
    CAUSE_HEAP_FULL, /* an error exit with the managed heap at its limit */
    CAUSE_EXIT_CODE,
    CAUSE_LOST,

    /* Of a straggler. */
    CAUSE_MORE_DATA,
    CAUSE_GC,
    CAUSE_CPU_STARVED,
    CAUSE_STOPPED,
    CAUSE_MORE_CPU,

    /* Which resource is over its request, or growing. */
    CAUSE_MEMORY,
    CAUSE_CPU,
};

struct finding {
    enum finding_kind kind;
    enum finding_cause cause;
    const struct report *report; /* the attempt, borrowed from the list that was given */
    char *text;          /* a sentence without its subject, the worker; it may quote a report's text */
    double seconds_left; /* for growth: until the memory request is reached; else NAN */
};

/* Starts as {0}. */
struct finding_list {
    struct finding *items;
    size_t count, capacity;
};

/* The names of all the series that findings and worker rows rest on. A reader that wants no more than those
 * can leave the rest, over half of a report, unread. */
extern const struct text_list findings_series;

/* Adds the findings of every run among `reports`: by run, then by kind, then by worker. Workers are compared
 * with their peers, so pass whole runs, and filter afterwards. */
void findings_compute(const struct report_list *reports, struct finding_list *findings);
void finding_list_done(struct finding_list *findings);

/* The words that JSON uses: "straggler", "more_data". */
const char *finding_kind_name(enum finding_kind kind);
const char *finding_cause_name(enum finding_cause cause);
