/* The series that every reader knows by name. Several collectors can feed one of them, and the sink needs
 * their help, so they stand here. A collector describes any other series in its own file, and reports then
 * carry that help with them. */
#pragma once

#include <stddef.h>

enum series_kind {
    SERIES_COUNTER,
    SERIES_GAUGE,
    SERIES_PEAK,
    SERIES_SUMMARY,
};

enum series_unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NANOSECONDS,
};

/* A table of these ends with {0}. */
struct series_desc {
    const char *name;
    enum series_kind kind;
    enum series_unit unit;
    const char *labels; /* their names, parted by commas; "" for none */
    const char *help;
};

extern const struct series_desc series_catalog[];

/* The reason under `unavailable` for a worker that used no GPU. Most use none, so tables leave it out. */
#define REASON_NO_GPU_USED "no process was seen on an NVIDIA GPU"

/* Takes a name or a whole key. NULL for a series outside the catalog. */
const struct series_desc *catalog_find(const char *key);
