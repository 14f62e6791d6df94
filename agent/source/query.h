/* Which reports a command wants of a source. */
#pragma once

#include "core/query/run_cut.h"

struct source_query {
    const char *job;              /* any address (run_address.h); NULL for the latest run of every job */
    const char *worker;           /* NULL for all */
    const struct text_list *keys; /* names or whole keys; NULL or empty for all */
    size_t jobs_max;              /* without `job`, only this many of the newest; 0 for all */
    const char *run_id;           /* if not NULL, this run of the job that is named exactly `job` */
    struct part_choice part;      /* with a `run_id` of "" */
    bool uncut;                   /* a plain JOB is all of a run with no id, as in the stable outputs */
    bool whole_array;             /* a plain JOB is all the tasks of its latest run's array */
};

/* Returned in place of 0 when a limit that the caller set has left out older runs or jobs. */
#define SOURCE_HAS_MORE 1
