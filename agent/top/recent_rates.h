/* The recent past of each attempt, for rates that are current and for history bars. */
#pragma once

#include "core/analysis/figures.h"
#include "core/analysis/time_shares.h"
#include "core/query/history.h"

#define RECENT_RATES_POINTS 64

/* One point for each report, oldest first. NAN where a figure was not measured. */
struct recent_rates {
    float cores[RECENT_RATES_POINTS], memory_bytes[RECENT_RATES_POINTS];
    size_t count;
    struct report *latest, *earlier;
    bool wanted; /* within rates_map_update */
};

/* Starts as {0}. */
struct rates_map {
    struct rates_entry {
        char *key;
        struct recent_rates *rates;
    } * items;
    size_t count, capacity;
};

/* The series that rates_map_seed wants the history of. */
extern const struct text_list recent_rates_keys;

void rates_map_done(struct rates_map *rates_map);

/* Never NULL: an attempt that is new has no points. */
struct recent_rates *recent_rates_of(struct rates_map *rates_map, const struct report *report);

/* Adds a point for each report that is new, and forgets the attempts that are not among them. */
void rates_map_update(struct rates_map *rates_map, const struct report_list *reports);

/* Adds what happened before the view began. The history is of the run that `of_run` belongs to. */
void rates_map_seed(struct rates_map *rates_map, const struct report *of_run, const struct history *history);

/* Rates are since the report before while the attempt runs, and over its whole life once it has ended. */
struct worker_row recent_rates_row(const struct recent_rates *rates, const struct report *report);

/* Where its time went, over the same span. `ret` starts as {0}. */
void recent_rates_time(const struct recent_rates *rates, const struct report *report,
                       struct time_shares *ret);

/* How busy its GPUs were, over the same span; NAN if it has none. */
double recent_rates_gpu(const struct recent_rates *rates, const struct report *report);
