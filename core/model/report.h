/* A report is the cumulative state of one attempt of one worker. */
#pragma once

#include "core/base/cleanup.h"
#include "core/model/catalog.h"
#include "core/model/samples.h"
#include "core/model/series.h"
#include "core/model/sketch.h"
#include "core/model/steps.h"

/* Limits that agents keep to and sinks enforce. */
#define REPORT_NAME_MAX 255     /* bytes in a job, run id, worker, attempt or host */
#define REPORT_TEXT_MAX 1024    /* bytes in a label's value, a reason or a help text */
#define REPORT_LABELS_MAX 64    /* labels of the worker */
#define REPORT_SERIES_MAX 10000 /* series in the four maps together */

enum report_state {
    REPORT_RUNNING,
    REPORT_EXITED,
    REPORT_DETACHED, /* the agent left and the worker went on */
    REPORT_LOST,     /* how readers show a running attempt that has gone quiet; agents never send it */
};

/* Stands for the program of a memory_peak when no process held as much as the worker's files did. */
#define PEAK_IN_FILES "(files on tmpfs)"

/* When the footprint was at its highest. */
struct memory_peak {
    char *program; /* that held most of it then; interned. NULL if nothing is known. */
    int64_t at_ms; /* from the attempt's start */
};

/* The four maps and what qualifies them: the part that a report and a job's totals have in common. */
struct measures {
    struct series_map counters, gauges, peaks;
    struct summary_map summaries;
    struct text_map unavailable; /* a subject or a series' name -> why it is absent, and the remedy */
    struct text_map approximate; /* a key or a series' name -> why it is only a lower bound */
    struct text_map help;        /* a series' name -> its help, for names outside the catalog */
    struct program_map programs;
};

/* All text is valid UTF-8. A report that has been shared is not changed again. */
struct report {
    _Atomic unsigned references;           /* 0 unless it came from report_new */
    char *job, *run_id, *worker, *attempt; /* never NULL in a whole report; run_id may be "" */
    char *host, *within;                   /* NULL when absent */
    char *command;                         /* interned: the program of its first process, or NULL */
    struct text_map labels;
    struct text_map scheduler; /* "name", "job_name", "user", "account", "queue", "array_id", "step" */
    int64_t seq;
    enum report_state state;
    struct report_exit exit;
    int64_t started_ms, time_ms;
    int64_t elapsed_ms, report_interval_ms; /* -1 when absent */
    struct series_map request;              /* "host:cpu" -> millicores, "host:memory" -> bytes, ... */
    struct text_map exceeded;               /* an entry of the request -> how the worker went over it */
    struct step_list steps;
    struct memory_peak memory_peak;
    struct sample_map samples; /* since the report before; see extremes.h */
    struct measures measures;
};

void measures_done(struct measures *measures);

/* `ret` starts as {0}. */
void measures_copy(struct measures *ret, const struct measures *from);

/* `kind` is any but SERIES_SUMMARY. */
const struct series_map *measures_map(const struct measures *measures, enum series_kind kind);

struct report *report_new(void);
struct report *report_copy(const struct report *report);

/* A report on the stack, in an arena or inside another struct is not counted, and can only be borrowed. */
struct report *report_ref(struct report *report);
void report_unref(struct report *report);
DEFINE_CLEANUP(struct report *, report_unref)

/* For a report that is part of another struct, and starts as {0}. The details are all but its names and its
 * measures. */
void report_copy_details(struct report *ret, const struct report *report);
void report_details_done(struct report *report);

const char *report_state_name(enum report_state state);

/* Returns the state, or -EINVAL. Accepts NULL. */
int report_state_parse(const char *name);

/* Did it end with a signal or a code other than 0? */
bool report_failed(const struct report *report);

/* Starts as {0}, and holds one reference to each. Add with APPEND. */
struct report_list {
    struct report **items;
    size_t count, capacity;
};

void report_list_done(struct report_list *list);

/* For a list that only borrows its reports: frees the list and leaves them alone. */
void report_view_done(struct report_list *view);
