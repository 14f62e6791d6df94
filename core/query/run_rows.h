/* Within the search for runs: a walk over an index that gives the tasks of an array as one row. The array
 * stands in the place of its newest task. */
#pragma once

#include "core/query/run_index.h"

struct run_row {
    struct run_place place;
    struct run_figures figures;
    int64_t id;                      /* in the index */
    const struct found_array *array; /* NULL for one run */
};

/* NULL unless the row stands for an array. */
const char *run_row_array_id(const struct run_row *row);

/* For an array, the start of its first task. */
int64_t run_row_started_ms(const struct run_row *row);

/* Starts as {0}. */
struct run_rows {
    struct run_row *items;
    size_t count, capacity;
};

void run_rows_done(struct run_rows *rows);

/* Adds a copy of a row that a visitor was given. */
void run_rows_keep(struct run_rows *rows, const struct run_row *row);

/* Starts with its first two members set. It remembers the arrays that it has met, so every walk of one finder
 * must ask for the same labels. */
struct row_finder {
    struct run_index *index;
    const char *array_id; /* if not NULL, the rows are the tasks of this array */
    struct found_array *arrays;
};

void row_finder_done(struct row_finder *finder);

/* Visits the rows that pass the filter, and are older than `after` if that is given, until `visit` returns
 * false. */
void row_finder_walk(struct row_finder *finder, const struct run_filter *filter,
                     const struct run_place *after, bool (*visit)(struct run_row *row, void *context),
                     void *context);

/* As run_index_load. */
bool row_finder_load(struct row_finder *finder, const struct run_row *row, struct run_record *ret);
