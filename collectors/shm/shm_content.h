/* What one page says. The file belongs to a worker, so every byte of it is checked. */
#pragma once

#include "core/base/error.h"
#include "core/model/catalog.h"
#include "core/model/sketch.h"
#include "core/shm/shm_file.h"

/* The series that a page may feed beside a worker's own: names from the catalog, and the caches. */
extern const char *const page_catalog_series[];
extern const struct series_desc page_cache_series[];

struct page_series {
    enum page_kind kind;
    bool inherited;  /* it was the parent's, so the parent's page shows that it exists */
    bool heap;       /* it is one of the heap gauges */
    bool standby;    /* its record has a standby kind; `kind` is the plain one */
    bool overflowed; /* some of a summary's observations are in no bucket */
    bool fell;       /* the page holds a lower count than it did, so something has overwritten it */

    int64_t count;        /* of a counter or a summary; never falls */
    double level;         /* of a gauge; not finite while unset */
    struct sketch sketch; /* of a summary */

    int64_t next_count; /* being summed, during an update */

    /* For the caveats' use: the level at the last sample, and since when it has stood. */
    double seen_level;
    int64_t seen_ns;
};

struct page_cells {
    struct page_cell {
        uint32_t offset;
        struct page_series *series;
    } * items;
    size_t count, capacity;
};

/* Starts as {0}. */
struct page_content {
    struct {
        struct page_entry {
            char *key;
            struct page_series *series;
        } * items;
        size_t count, capacity;
    } series;
    struct text_map help;
    char *complaint; /* the first series that the writer or this reader refused, and why */

    struct page_cells words, summaries;
    uint32_t records, records_bytes;
    uint64_t writer_key; /* from the header, at the first update */
};

void page_content_done(struct page_content *content);

/* Reads the records that are new, and every value. After a failure the values are not to be used. */
int page_content_update(struct page_content *content, int fd, struct error *error);
