/* Accumulates one attempt's readings. No counter or peak in it ever falls. */
#pragma once

#include <uthash.h>

#include "collectors/emitter.h"
#include "core/model/report.h"

/* The last readings of one origin. */
struct tally_origin {
    struct origin_key {
        uint64_t collector; /* its position in the registry */
        uint64_t id;
    } key;
    uint64_t first_sample; /* 0 if an earlier agent read it */
    struct measures last;
    UT_hash_handle hh;
};

struct tally {
    struct emitter emitter;
    struct measures *measures; /* not owned */
    const char *worker;        /* for warnings */
    size_t collector;          /* the one that is emitting */

    struct tally_origin *origins;
    uint64_t sample;
    bool keeping_gauges;
    struct series_map new_gauges; /* of a sample that keeps the others */
    struct text_list warned;
};

void tally_init(struct tally *tally, struct measures *measures, const char *worker);
void tally_done(struct tally *tally);

/* Starts a sample. Unless it is to `renew` them, the gauges and reasons of the last one are kept, and only
 * gauges that it lacked are added. */
void tally_begin(struct tally *tally, bool renew);

/* Ends it, by raising the peaks that follow gauges. */
void tally_end(struct tally *tally);

/* Adds the origin if it is new. */
struct tally_origin *tally_origin(struct tally *tally, size_t collector, uint64_t id);
