/* Reports, gathered by run or by worker. */
#pragma once

#include "core/model/report.h"

enum grouping {
    GROUP_BY_RUN,    /* job and run id */
    GROUP_BY_WORKER, /* and worker */
};

/* Each item is a view of `sorted` and holds no references, so the reports must outlive the list. Reports are
 * in the order of job, run, worker and start; w2 comes before w10. */
struct group_list {
    struct report_list *items;
    size_t count, capacity;
    struct report **sorted;
};

void group_reports(const struct report_list *reports, enum grouping grouping, struct group_list *ret);
void group_list_done(struct group_list *groups);

/* Orders starts by time, except that those well past `now_ms` come before all others: they were taken from a
 * wrong clock, and would otherwise stay the latest. */
int64_t group_start_rank(int64_t started_ms, int64_t now_ms);

/* Orders by job, run, worker and attempt, and the reports of one attempt from the highest seq down. */
int group_compare_repeats(const struct report *a, const struct report *b);
bool group_same_attempt(const struct report *a, const struct report *b);

/* Sorts the list, and leaves only the latest report of each attempt in it. */
void group_drop_repeats(struct report_list *reports);

/* The attempt that speaks for a worker: the last to start of those that run, or else of all. */
const struct report *group_latest(const struct report_list *attempts);

/* Adds to `ret` the reports that are not enclosed (nested_run.h), in their order. It takes no references, so
 * free `ret` with report_view_done. */
void group_outermost(const struct report_list *reports, struct report_list *ret);

/* JOB or JOB@RUN_ID, for the caller to free. The address is what commands take (run_address). */
char *group_run_name(const struct report *report);
char *group_run_address(const struct report *report);
