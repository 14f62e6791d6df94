/* One run of a job, as lists of jobs show it. */
#pragma once

#include "core/model/report.h"

/* How an attempt stands: its state, with failures set apart from the others that have exited. */
enum standing {
    STANDING_RUNNING,
    STANDING_EXITED,
    STANDING_FAILED,
    STANDING_DETACHED,
    STANDING_LOST,
    STANDINGS,
};

enum standing standing_of(const struct report *report);
const char *standing_name(enum standing standing);

struct job_entry {
    char *job, *run_id;
    int64_t workers[STANDINGS]; /* by each worker's latest attempt */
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

/* JOB@RUN_ID as commands take it, for the caller to free; JOB alone if `run_id` is NULL. Each '@' in the
 * job's own name gets a backslash, so the result has one reading. */
char *job_address(const char *job, const char *run_id);

void job_entry_done(struct job_entry *entry);
void job_list_done(struct job_list *list);
