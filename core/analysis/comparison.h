/* Two runs, key by key. */
#pragma once

#include "core/base/error.h"
#include "core/model/report.h"

/* Starts as {0}. Sorted by key. */
struct comparison {
    struct change {
        char *key;
        bool in_before, in_after;
        struct value before, after;
        bool approximate; /* on either side */
        double limit;     /* as a fraction, or NAN */
    } * items;
    size_t count, capacity;
};

/* Compares the runs' totals: counters, peaks, the parts of summaries, and gauges while workers run. It adds
 * `elapsed_ns`, from a run's first start to its last report, `workers` and `attempts`. */
void comparison_compute(const struct report_list *before, const struct report_list *after,
                        struct comparison *ret);
void comparison_done(struct comparison *comparison);

/* The two steps of that, for a caller that has totals and no reports. */
void comparison_numbers(const struct measures *totals, double elapsed_ms, int64_t workers, int64_t attempts,
                        struct series_map *ret);
void comparison_add_side(struct comparison *comparison, const struct series_map *numbers,
                         const struct text_map *approximate, bool is_after);

/* Sets a limit on one key, on every series of a name, or on "cpu", "memory" or "elapsed"; the strictest
 * holds. Fails unless both runs have such a series, since a check that compares nothing must not pass. */
int comparison_limit(struct comparison *comparison, const char *key, double fraction, struct error *error);

/* The growth as a fraction: infinite from zero, and NAN if either side is absent. */
double change_growth(const struct change *change);
bool change_fails(const struct change *change);

/* A run that crashed uses less of everything, and would pass for an improvement. Returns what happened to the
 * workers whose last attempt failed or was lost, for the caller to free, or NULL if there are none. An exit
 * code that all of `before` has too is no crash; `before` may be NULL. */
char *comparison_describe_crash(const struct report_list *run, const struct report_list *before);
