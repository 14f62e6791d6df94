/* One run of a job, as lists of jobs show it. */
#pragma once

#include "core/model/report.h"

#define JOB_STATES (REPORT_LOST + 1)

struct job_entry {
    char *job, *run_id;
    int64_t workers[JOB_STATES]; /* by the state of each worker's latest attempt */
    int64_t attempts;
    int64_t started_ms, time_ms; /* the earliest start and the latest report */
    struct measures totals;      /* only the series named in job_headlines */
};

/* Starts as {0}. Add with APPEND. */
struct job_list {
    struct job_entry *items;
    size_t count, capacity;
};

/* Ends with NULL. */
extern const char *const job_headlines[];

void job_entry_done(struct job_entry *entry);
void job_list_done(struct job_list *list);
