/* Figures that follow from one report. Each is NAN when what it rests on was not measured, so a comparison
 * with an absent figure is false. */
#pragma once

#include <math.h>

#include "core/model/report.h"
#include "core/model/wall_state.h"

#define KEY_JVM_HEAP_PEAK "heap_used_peak_bytes{runtime=\"jvm\"}"
#define KEY_JVM_HEAP_MAX "heap_max_bytes{runtime=\"jvm\"}"

/* The value of a whole key, or else the sum of a name over its labels. */
double figure_of(const struct series_map *map, const char *key);

/* What a map such as `approximate` says of a key, or else of its name. NULL for nothing. */
const char *figure_note(const struct text_map *notes, const char *key);

/* "~" if any series of this name is approximate, or else "". */
const char *figure_mark(const struct measures *measures, const char *name);

/* By the monotonic clock, or by the wall clock for a client that sends no `elapsed_ms`. */
double figure_elapsed_ms(const struct report *report);

/* NAN for a time that is still to come, since one of the two clocks is then wrong. */
double figure_age_ms(int64_t time_ms, int64_t now_ms);

double figure_mean_cores(const struct report *report);

/* The part of the attempt's time that went in GC pauses, from 0 to 1. */
double figure_gc_share(const struct report *report);

/* Time waiting for a CPU, or throttled, whichever is longer: they overlap. */
double figure_starved_ns(const struct report *report);

/* The elapsed time under one state. A report has `running`, and leaves out other states that took none. */
double figure_wall_ns(const struct report *report, enum wall_state state);

/* The footprint, or the next best figure in a report that has none, such as an older agent's. A cgroup's
 * peak is never used, because it includes the page cache. */
struct memory_figure {
    double bytes;
    enum memory_basis {
        MEMORY_FOOTPRINT,
        MEMORY_PSS, /* includes mapped files, and lacks swap and files on tmpfs */
        MEMORY_RSS, /* likewise, and counts a shared page once for each process */
    } basis;
    const char *series; /* the name of the series that it comes from */
};

struct memory_figure figure_memory_peak(const struct measures *measures);
struct memory_figure figure_memory_now(const struct measures *measures);

const char *memory_basis_name(enum memory_basis basis);

/* What goes before a worker's name in a sentence: "worker " for a rank, which would read as a count. */
const char *figure_worker_prefix(const struct report *report);

/* "running", "exit 0", "SIGKILL", "lost", ... Returned by value, as in units.h. */
struct outcome_text {
    char text[24];
} figure_outcome(const struct report *report);

/* The nearest-rank median of those values that are not NAN. Reorders them. */
double figure_median(double *values, size_t count);

/* Sets a summary's numbers in `map`: NAME_count, NAME_sum, and NAME with each `quantile` label. */
void figure_flatten(const struct summary *summary, struct series_map *map);

/* One attempt as a line of a table, the same in every view. */
struct worker_row {
    const struct report *report;
    double elapsed_ms, age_ms; /* the age is that of the report */
    double cpu_ns, cores;
    double memory_bytes, memory_peak_bytes, rss_bytes, heap_used_bytes;
    const char *memory_series, *memory_peak_series; /* what the first two of those rest on */
    double gc_share;
    double read_bytes, write_bytes, read_bytes_per_second, write_bytes_per_second;
};

/* `cores`, `gc_share` and the rates are means: since `earlier`, if that is an older report of the same
 * attempt, or else over the whole attempt. `earlier` may be NULL. `now_ms` is the wall clock. */
struct worker_row worker_row_compute(const struct report *report, const struct report *earlier,
                                     int64_t now_ms);
