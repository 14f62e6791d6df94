/* Reads the series in one shared file. The file belongs to a worker, so every byte of it is checked. */
#pragma once

#include "core/base/error.h"
#include "core/model/catalog.h"
#include "core/model/sketch.h"
#include "core/shm/shm_file.h"

/* The series that a file may feed beside a worker's own: names from the catalog, and the caches. */
extern const char *const shm_catalog_series[];
extern const struct series_desc shm_cache_series[];

struct shm_series {
    enum shm_kind kind;
    bool inherited;  /* it was the parent's, so the parent's file shows that it exists */
    bool heap;       /* it is one of the heap gauges */
    bool standby;    /* its record has a standby kind; `kind` is the plain one */
    bool overflowed; /* some of a summary's observations are in no bucket */
    bool fell;       /* the file holds a lower count than it did, so something has overwritten it */

    int64_t count;        /* of a counter or a summary; never falls */
    double level;         /* of a gauge; not finite while unset */
    struct sketch sketch; /* of a summary */

    int64_t next_count; /* being summed, during an update */

    /* For an undercount: the level at the last sample, and when that level was first seen. */
    double seen_level;
    int64_t seen_ns;
};

struct shm_cells {
    struct shm_cell {
        uint32_t offset;
        struct shm_series *series;
    } * items;
    size_t count, capacity;
};

/* Starts as {0}. */
struct shm_content {
    struct {
        struct shm_entry {
            char *key;
            struct shm_series *series;
        } * items;
        size_t count, capacity;
    } series;
    struct text_map help;
    char *complaint; /* the first series that the writer or this reader refused, and why */

    struct shm_cells words, summaries;
    uint32_t records, records_bytes;
    uint64_t writer_key; /* from the header, at the first update */
};

void shm_content_done(struct shm_content *content);

/* Reads the records that are new, and every value. After a failure the values are not to be used. */
int shm_content_update(struct shm_content *content, int fd, struct error *error);
