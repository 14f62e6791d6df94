/* What `top` knows of its source. Reads run on another thread, so a sink that hangs freezes no key. */
#pragma once

#include "agent/source/source.h"
#include "agent/top/recent_rates.h"
#include "core/analysis/findings.h"
#include "core/analysis/group.h"

struct poller_data {
    struct run_summary_list runs; /* when no job is chosen */
    struct report_list reports;   /* when one is; they have only the series in findings_series */
    struct group_list workers;
    struct finding_list findings;
    struct report_list whole; /* the reports of the worker in focus, with every series */
    bool more;                /* the source has older runs, or jobs, than these */
};

/* Starts with `source`, `interval_ns`, `job` and `listed_max` set. */
struct poller {
    struct source *source;
    int64_t interval_ns;
    char *job;         /* JOB[@RUN_ID], or NULL for the list of runs */
    char *focus;       /* a worker, or NULL */
    size_t listed_max; /* runs to list, or jobs to read when none is chosen; 0 for all */
    struct poller_data data;
    struct rates_map rates_map;
    struct rates_map focus_rates; /* of `data.whole`, for the report before its latest */
    int64_t read_ns;         /* when the read of `data` began, by the monotonic clock; 0 until it has been */
    struct error read_error; /* why the last read failed, or "" */
    struct read *reading;
    int64_t due_ns;
};

/* Returns false, and frees nothing, while a read is under way: it still uses the source. */
bool poller_done(struct poller *poller);

/* Turns to another job, or to the list of runs, and forgets the data. */
void poller_choose(struct poller *poller, const char *job);

/* Has one worker of the job read in full from now on, or none. */
void poller_focus(struct poller *poller, const char *worker);

/* Lists twice as many runs from now on, if there are more. */
void poller_list_more(struct poller *poller);

/* Starts a read if one is due, and takes the result of one that has ended. Returns true in that case. */
bool poller_step(struct poller *poller);

/* Is there data that has not been renewed, because the last read failed or this one has taken some seconds?
 */
bool poller_is_stale(const struct poller *poller);

/* Reads the workers of the chosen job, or else of every job's latest run, and waits for them. */
int poller_read_workers(struct poller *poller, struct error *error);
