/* The store as a run index (core/query/run_index.h), inside a transaction. */
#pragma once

#include "core/query/run_index.h"
#include "sink/store/scan.h"

struct store_index {
    struct run_index index;
    struct database *database;
    struct scan *scan;
    struct run_list unrecorded;
};

/* Walks must then be of that job, unless it is NULL. */
void store_index_init(struct store_index *store, struct database *database, const char *job,
                      struct error *error);
void store_index_done(struct store_index *store);
