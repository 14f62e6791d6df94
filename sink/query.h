/* The parameters of a read, which mean the same on every route. */
#pragma once

#include "sink/store/runs.h"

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
};

#define QUERY_EMPTY ((struct query){.limit = -1, .totals = 1})

void query_done(struct query *query);
int query_set(struct query *query, const char *name, const char *value, struct error *error);

/* Adds the one run that the query means. A cursor keeps to the run of its first page. */
int query_find_run(const struct query *query, struct database *database, struct run_list *runs,
                   struct error *error);

/* For the caller to free. */
char *cursor_format(struct cursor cursor);
