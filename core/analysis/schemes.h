/* The fs_* series as a row for each scheme and source. Sources overlap: a read from `hdfs` that Hadoop counts
 * is also a read from a `socket` that the kernel counts. So nothing here, or made from this, adds two
 * sources. */
#pragma once

#include "core/model/series.h"

/* What the preloaded library could not see. */
#define SCHEME_UNKNOWN "unknown"

enum scheme_field {
    SCHEME_READ_BYTES,
    SCHEME_WRITE_BYTES,
    SCHEME_READ_OPS,
    SCHEME_WRITE_OPS,
    SCHEME_LARGE_READ_OPS,
    SCHEME_READ_NS,
    SCHEME_WRITE_NS,
    SCHEME_METADATA_OPS,
    SCHEME_METADATA_NS,
    SCHEME_MAPPED_BYTES,
    SCHEME_FIELDS,
};

/* The names of the series: "fs_read_bytes". */
extern const char *const scheme_field_names[SCHEME_FIELDS];

/* Starts as {0}. By source, and within one the most time in calls first, or else the most bytes. */
struct scheme_list {
    struct scheme {
        char *key;                 /* the labels, by which series find their row */
        char *scheme, *source;     /* "" for a label that the series lack */
        int64_t of[SCHEME_FIELDS]; /* or FIGURE_ABSENT */
    } * items;
    size_t count, capacity;
};

void scheme_list_done(struct scheme_list *list);

/* From the counters of a report or of totals. With `earlier`, the counters of an older report of the same
 * attempt, the rows hold what was added between the two. */
void scheme_list_compute(const struct series_map *counters, const struct series_map *earlier,
                         struct scheme_list *ret);

/* Read and written together, and the time in all its calls. 0 if none was measured. */
double scheme_bytes(const struct scheme *scheme);
double scheme_ns(const struct scheme *scheme);
