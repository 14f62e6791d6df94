/* HotSpot's counter file, hsperfdata 2.0. Its content is not trusted. */
#pragma once

#include "core/base/error.h"
#include "core/model/report.h"

/* The largest that -XX:PerfDataMemorySize allows. */
#define HSPERF_SIZE_MAX (2 << 20)

#define HSPERF_PAUSE_KEY "gc_pause_ns{runtime=\"jvm\"}"
#define HSPERF_PAUSES_KEY "gc_pauses{runtime=\"jvm\"}"
#define HSPERF_USED_KEY "heap_used_bytes{runtime=\"jvm\"}"
#define HSPERF_COMMITTED_KEY "heap_committed_bytes{runtime=\"jvm\"}"
#define HSPERF_MAX_KEY "heap_max_bytes{runtime=\"jvm\"}"
#define HSPERF_MIN_KEY "heap_min_bytes{runtime=\"jvm\"}"

struct hsperf {
    int64_t pause_ns, pauses;
    int64_t used_bytes, committed_bytes, max_bytes;
    int64_t min_bytes; /* the smallest `max_bytes` that the program starts with, or 0 if none is known */
    const char *approximate; /* why the pause figures are not exact, or NULL */
    uint32_t entries;        /* how many were parsed */
    int64_t created_ms;      /* the JVM's own record of its start, which tells its file from another's */
};

/* Returns -EAGAIN for the file of a JVM that is still starting, and -EBADMSG for anything else wrong. */
int hsperf_parse(const void *bytes, size_t length, struct hsperf *ret, struct error *error);

/* Parses the file of a running JVM again. Returns -EBADMSG also if the content cannot have followed from
 * `earlier`. Entries added since then are skipped: a JVM counts a new entry before it fills it in. */
int hsperf_parse_again(const void *bytes, size_t length, const struct hsperf *earlier, struct hsperf *ret,
                       struct error *error);

/* Reads a saved file into `ret`, which starts as {0}. */
int hsperf_read_file(const char *path, struct measures *ret, struct error *error);
