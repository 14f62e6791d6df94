/* The recent past of each attempt, for rates that are current and for history bars. */
#pragma once

#include "core/analysis/figures.h"
#include "core/query/history.h"

#define TRAIL_POINTS 64

/* One point for each report, oldest first. NAN where a figure was not measured. */
struct trail {
    float cores[TRAIL_POINTS], rss_bytes[TRAIL_POINTS];
    size_t count;
    struct report *latest, *earlier;
    bool wanted; /* within trail_map_update */
};

/* Starts as {0}. */
struct trail_map {
    struct trail_entry {
        char *key;
        struct trail *trail;
    } * items;
    size_t count, capacity;
};

/* The series that trail_map_seed wants the history of. */
extern const struct text_list trail_keys;

void trail_map_done(struct trail_map *trails);

/* Never NULL: an attempt that is new has an empty trail. */
struct trail *trail_of(struct trail_map *trails, const struct report *report);

/* Adds a point for each report that is new, and forgets the attempts that are not among them. */
void trail_map_update(struct trail_map *trails, const struct report_list *reports);

/* Adds what happened before the view began. The history is of the run that `of_run` belongs to. */
void trail_map_seed(struct trail_map *trails, const struct report *of_run, const struct history *history);

/* Rates are since the report before while the attempt runs, and over its whole life once it has ended. */
struct worker_row trail_row(const struct trail *trail, const struct report *report);
