/* Prometheus text, read as a worker's own series:
 *   # TYPE jobs_total counter
 *   jobs_total{queue="mail"} 17 1798200000000
 * Go's GC and heap series take the names that every runtime's have. */
#pragma once

#include "core/base/error.h"
#include "core/model/series.h"

#define EXPOSITION_BYTES_MAX (4 << 20)
#define EXPOSITION_SERIES_MAX 5000

/* Starts as {0}. */
struct exposition {
    struct series_map counters, gauges;
    struct text_map help;
    char *complaint; /* the first line that was left out, and why */
};

void exposition_done(struct exposition *exposition);

/* Changes `text`, which has a NUL after its `length` bytes. A bad line costs only itself; the one failure is
 * too many series. Call exposition_done whatever it returned. */
int exposition_parse(char *text, size_t length, struct exposition *ret, struct error *error);
