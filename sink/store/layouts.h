/* The table of layouts, in which a layout's hash both finds it and checks it. Each of these runs inside a
 * transaction. */
#pragma once

#include "sink/store/rows.h"

/* Returns false if the layout is missing or damaged. The bytes are valid until the next call. */
bool layouts_read(struct database *database, int64_t id, struct packed *ret);

#define LAYOUT_CACHE_SIZE 8

/* The last few layouts that one transaction of the writer has used, so that peers' reports need no lookup.
 * Starts with `database` set. */
struct layout_cache {
    struct database *database;
    struct cached_layout {
        int64_t id, run; /* `run` is 0 if the layout was only read */
        struct buffer bytes;
    } items[LAYOUT_CACHE_SIZE];
    size_t added;
};

/* Forgets everything and frees it. The id of a deleted layout is used again, so call it after any deletion.
 */
void layout_cache_clear(struct layout_cache *cache);

/* Returns the id of the run's layout with these bytes. It adds one that is missing, and repairs one that is
 * damaged, which heals every report and point that uses it. */
int64_t layout_cache_ensure(struct layout_cache *cache, int64_t run, struct packed packed);

/* As layouts_read. */
bool layout_cache_read(struct layout_cache *cache, int64_t id, struct packed *ret);
