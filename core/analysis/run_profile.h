/* A run as attribution.h compares it: its main figures, each split by step, by program or by wait. */
#pragma once

#include "core/model/report.h"

enum profile_figure {
    PROFILE_ELAPSED, /* in nanoseconds, summed over the attempts as the CPU time is */
    PROFILE_CPU,
    PROFILE_MEMORY, /* the highest peak of any attempt */
    PROFILE_READ,
    PROFILE_WRITTEN,
    PROFILE_FIGURES,
};

enum contributor_kind {
    CONTRIBUTOR_STEP,
    CONTRIBUTOR_PROGRAM,
    CONTRIBUTOR_WAIT, /* a state of wall_ns, `running` included */
    CONTRIBUTOR_KINDS,
};

/* The key by which `diff` knows a figure, "cpu_ns", and the words that JSON uses for a kind, "step". */
const char *profile_figure_key(enum profile_figure figure);
const char *contributor_kind_name(enum contributor_kind kind);

#define PROFILE_STEP_NAMES_MAX 4096

/* Starts as {0}. Steps of one name count as one part. */
struct run_profile {
    struct series_map wholes; /* by profile_figure_key */
    struct series_map parts[PROFILE_FIGURES][CONTRIBUTOR_KINDS];
    struct text_map partial_steps; /* names of which a bounded list may hold only some steps */
    struct series_map step_counts; /* how many steps of each name it lists */
    double trimmed_step_ns;        /* the highest step_list_trimmed_ms of its attempts */
    bool steps_sampled;            /* the kernel tracer did not see all of its steps end */
    bool summed;                   /* it is known to be of several attempts */
    bool steps_dropped;            /* it had more than PROFILE_STEP_NAMES_MAX names, and so has none */
};

void run_profile_done(struct run_profile *profile);

/* `run` is the latest report of each attempt of one run. */
void run_profile_of_reports(const struct report_list *run, struct run_profile *ret);

/* For a caller that has no reports: call the first once, and the second for each attempt's steps. */
void run_profile_of_totals(const struct measures *totals, int64_t elapsed_ms, struct run_profile *ret);
void run_profile_add_steps(struct run_profile *profile, const struct step_list *steps);

/* The typical one of several runs: the median of each figure and of each part. */
void run_profile_median(const struct run_profile *profiles, size_t count, struct run_profile *ret);

/* One entry of a profile's map, or NAN. Unlike figure_of, it does not take the name for a series' name. */
double run_profile_amount(const struct series_map *map, const char *name);
