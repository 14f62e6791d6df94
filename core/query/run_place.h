/* Where a run stands among the others. Every source orders runs by this one rule, so a state directory and a
 * sink agree on which run is a job's latest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct run_place {
    char *job, *run_id;
    int64_t rank_ms;    /* the start of its last attempt, or less where a source distrusts that clock */
    int64_t started_ms; /* the start of its first attempt */
};

/* Negative if `a` is the newer. Names are compared as bytes, as the indexes of the sink's store have them. */
static inline int run_place_compare(const struct run_place *a, const struct run_place *b) {
    int order = (a->rank_ms < b->rank_ms) - (a->rank_ms > b->rank_ms);
    order = order ?: strcmp(b->run_id, a->run_id);
    order = order ?: strcmp(b->job, a->job);
    return order ?: (a->started_ms < b->started_ms) - (a->started_ms > b->started_ms);
}

/* For a place that owns its names. */
void run_place_done(struct run_place *place);

/* A place as a cursor, which needs no escape in a URL. The caller frees it. */
char *run_place_format(const struct run_place *place);

/* Call run_place_done whatever it returned. */
bool run_place_parse(const char *text, struct run_place *ret);
