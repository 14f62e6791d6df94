/* One run of a job in a few figures, as lists of runs show it. */
#pragma once

#include "core/model/standing.h"

struct run_summary {
    char *job, *run_id;
    int64_t workers[STANDINGS]; /* each counted by the attempt that speaks for it */
    int64_t attempts;
    int64_t started_ms, time_ms; /* the earliest start and the latest report */
    struct measures totals;      /* only the series in run_summary_keys */
    char *ref;                   /* the address of a part of a run with no id (run_cut.h), or NULL */
};

/* Starts as {0}. Add with APPEND. */
struct run_summary_list {
    struct run_summary *items;
    size_t count, capacity;
};

/* A key filter. The summarizer drops all other series, so a store need not read them. */
extern const struct text_list run_summary_keys;

void run_summary_done(struct run_summary *summary);
void run_summary_list_done(struct run_summary_list *list);

/* Removes from the totals what a summary does not show. For a summary that no summarizer made. */
void run_summary_trim(struct run_summary *summary);

/* Builds a summary a report at a time, for a run that is too large to hold. */
struct run_summarizer;

struct run_summarizer *run_summarizer_new(const char *job, const char *run_id);

/* Takes the latest report of each attempt, with the attempts of one worker next to each other. An `enclosed`
 * attempt (nested_run.h) counts in everything but the totals. The report is not used after the call. */
void run_summarizer_add(struct run_summarizer *summarizer, const struct report *report, bool enclosed);

/* Frees the summarizer. */
struct run_summary run_summarizer_finish(struct run_summarizer *summarizer);

/* The same for a run that is in memory. `run` is in the order above, and is not empty. */
struct run_summary run_summary_of(const struct report_list *run);
