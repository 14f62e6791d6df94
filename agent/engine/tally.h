/* Accumulates one attempt's readings. No counter or peak in it ever falls. */
#pragma once

#include "collectors/emitter.h"
#include "core/model/report.h"

/* The last readings of one origin. */
struct tally_origin {
    uint64_t collector; /* its position in the registry */
    uint64_t id;
    uint64_t first_sample; /* 0 if an earlier agent read it */
    struct series_map counters;
    struct summary_map summaries;
};

struct tally {
    struct emitter emitter;
    struct report *report;     /* not owned */
    struct measures *measures; /* the report's */
    size_t collector;          /* the one that is emitting */

    struct {
        struct tally_origin **items;
        size_t count, capacity;
    } origins; /* sorted by collector, then by id */
    uint64_t sample;
    bool keeping_gauges;
    bool moved;                   /* a reading has changed the measures since the owner last cleared this */
    struct series_map new_gauges; /* of a sample that keeps the others */
    struct text_list warned;
};

void tally_init(struct tally *tally, struct report *report);
void tally_done(struct tally *tally);

/* Starts a sample. Unless it is to `renew` them, the gauges and reasons of the last one are kept, and only
 * gauges that it lacked are added. */
void tally_begin(struct tally *tally, bool renew);

/* Ends it, by raising the peaks that follow gauges. */
void tally_end(struct tally *tally);

/* Adds the origin if it is new. */
struct tally_origin *tally_origin(struct tally *tally, size_t collector, uint64_t id);
