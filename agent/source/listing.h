/* Within the source reader: the runs of a dump file or a state directory, before their reports are read. */
#pragma once

#include "agent/source/attempts.h"

struct listed_run {
    const struct listed_attempt *items; /* by worker */
    size_t count;
    struct run_part part;
    int64_t silence_ms; /* since any of them reported */
};

/* Starts as {0}. */
struct run_listing {
    struct attempt_listing attempts;
    struct listed_run *items; /* by job, run id and start */
    size_t count, capacity;
};

enum listing_flags {
    LIST_CUT = 1 << 0,      /* each part of a run with no id is a run */
    LIST_ARCHIVED = 1 << 1, /* also the attempts whose journals are gone */
};

void run_listing_done(struct run_listing *runs);

/* Lists the runs of `job`, or of all jobs if that is NULL. */
int run_listing_read(struct source *source, const char *job, unsigned flags, struct run_listing *runs,
                     struct error *error);

/* As source_hold and source_release. Only listings with both flags are used again. */
void run_listing_hold(struct source *source);
void run_listing_release(struct source *source);

/* It borrows the names. */
struct run_place listed_run_place(const struct listed_run *run);

/* Adds an attempt's whole report, unless its journal has been pruned since it was listed. */
int listed_attempt_read(const struct listed_attempt *attempt, struct report_list *reports,
                        struct error *error);
int listed_run_read(const struct listed_run *run, struct report_list *reports, struct error *error);
