/* The usage of many runs, added up by job, by host, by a label or by a field of the scheduler. */
#pragma once

#include "core/query/run_index.h"
#include "core/query/usage_trend.h"

#define USAGE_BY_JOB "job"
#define USAGE_WASTEFUL_JOBS 5

enum usage_order {
    USAGE_ORDER_WASTE, /* run_usage_waste, and then CPU time */
    USAGE_ORDER_CPU,
    USAGE_ORDER_MEMORY,
    USAGE_ORDER_RUNS,
    USAGE_ORDER_NAME,
};

/* Ends with NULL. */
extern const char *const usage_order_names[];

struct usage_query {
    struct run_filter filter; /* with labels, only the attempts that have them count */
    const char *by;
    enum usage_order order;
};

/* Starts as {0}. */
struct usage_rows {
    struct usage_row {
        char *name;             /* "" for the attempts that lack the tag */
        int64_t runs;           /* each task of an array is one */
        int64_t requested_runs; /* those of them that have a request */
        struct run_usage usage;
        struct usage_trend trend; /* empty if no CPU time is known */
    } * items;
    size_t count, capacity;
};

/* Starts as {0}. */
struct usage_table {
    struct usage_rows rows;
    struct usage_rows wasteful_jobs;       /* the jobs that leave most unused, whatever the rows are by */
    int64_t trend_end_ms, trend_period_ms; /* the same for every row */
    int64_t nested_runs; /* those that another run of the table may count too, so that a total is a bound */
    int64_t damaged;     /* runs that are left out */
};

void usage_table_done(struct usage_table *table);

/* Returns the index's status. */
int usage_table_compute(struct run_index *index, const struct usage_query *query, struct usage_table *ret);
