/* One run of a job, as lists of jobs show it. */
#pragma once

#include "core/model/standing.h"

struct run_summary {
    char *job, *run_id;
    int64_t workers[STANDINGS]; /* by each worker's latest attempt */
    int64_t attempts;
    int64_t started_ms, time_ms; /* the earliest start and the latest report */
    struct measures totals;      /* only the series named in job_headlines */
};

/* Starts as {0}. Add with APPEND. */
struct run_summary_list {
    struct run_summary *items;
    size_t count, capacity;
};

/* Ends with NULL. */
extern const char *const job_headlines[];

void run_summary_done(struct run_summary *entry);
void run_summary_list_done(struct run_summary_list *list);
