/* Lists runs, as `runs`, JOB~N and /v1/runs have them: newest first, and the tasks of an array as one. */
#pragma once

#include "core/query/run_rows.h"

#define RUN_CURSOR_MAX 2048

struct run_search {
    struct run_filter filter;
    const char *array_id; /* if not NULL, lists the tasks of this array of the filter's job, one by one */
    const char *cursor;   /* the `next` of the page before, or NULL */
    size_t offset, limit; /* passes over this many, and then lists this many */
    bool marked;          /* finds each run's changes (run_baseline.h) */
};

/* Starts as {0}. */
struct run_page {
    struct run_record_list runs;
    char *next;      /* a cursor, if there are more */
    int64_t damaged; /* more than 0 if damaged runs are left out */
};

void run_page_done(struct run_page *page);

/* The cost follows the runs that it passes over and lists, not those that the index holds. Returns -EINVAL
 * for a bad cursor, or the index's status. */
int run_search(struct run_index *index, const struct run_search *search, struct run_page *ret);

/* For a caller that has chosen the rows itself, in any order: returns a record for each, in an array that the
 * caller frees. One that cannot be loaded is {0}. With `marked`, each has its changes. */
struct run_record *run_search_load(struct row_finder *finder, const struct run_filter *filter,
                                   const struct run_rows *rows, bool marked);
