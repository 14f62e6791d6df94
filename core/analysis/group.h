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

/* The attempt that speaks for a worker: the last to start of those that run, or else of all. */
const struct report *group_latest(const struct report_list *attempts);

/* Adds to `ret` a reference to each report, less those `within` another of the same run, which counts them.
 */
void group_outermost(const struct report_list *reports, struct report_list *ret);

/* JOB or JOB@RUN_ID, as commands take it, for the caller to free. */
char *group_run_name(const struct report *report);
