/* The parameters of a read, which mean the same on every route. */
#pragma once

#include "core/query/run_cut.h"
#include "core/query/usage_table.h"

/* Each parameter takes about 60 bytes of its connection's buffer, beside its text. */
#define QUERY_KEYS_MAX 64
#define QUERY_LIMIT_MAX 10000

/* Starts as QUERY_EMPTY. Text is NULL when it was not given. */
struct query {
    char *job, *run_id, *worker;
    struct text_list keys;
    int64_t limit; /* -1 when not given; at most QUERY_LIMIT_MAX */
    int64_t since_ms;
    int64_t totals; /* 0 leaves them out */
    int64_t latest; /* 1 lists only the latest run of each job */
    struct cursor {
        int64_t run, number; /* the page starts after these; 0 on the first page */
    } cursor;
    struct part_choice part; /* of a run with no id */

    /* For /v1/runs and /v1/usage. */
    char *search, *array_id, *by;
    char *run_cursor; /* in place of `cursor` */
    struct text_map labels;
    int64_t until_ms, offset;
    int64_t changes; /* 0 leaves them out */
    unsigned states; /* a bit for each standing */
    enum usage_order sort;

    /* For the web page's routes. */
    char *order;  /* a column's id, after a '-' if it falls */
    int64_t page; /* of a table, from 1; 0 when not given */
    char *a, *b;  /* two runs of `job`: see run_lookup.h */
};

#define QUERY_EMPTY ((struct query){.limit = -1, .totals = 1, .changes = 1})

void query_done(struct query *query);
int query_set(struct query *query, const char *name, const char *value, struct error *error);

/* For the caller to free. */
char *cursor_format(struct cursor cursor);
