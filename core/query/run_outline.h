/* The little that is needed to choose among runs, to add up their usage, and to tell whether one is unusual.
 * A store keeps it apart from the rest of a run's record, so that it can go through a year of them quickly.
 */
#pragma once

#include "core/model/standing.h"
#include "core/query/run_place.h"
#include "core/query/run_usage.h"

/* The sink stores these by position, so a new one goes last. */
enum run_figure {
    RUN_ELAPSED_MS,
    RUN_CPU_NS,
    RUN_MEMORY_PEAK_BYTES, /* of its largest worker */
    RUN_FIGURES,
};

/* As JSON has them: "elapsed_ms". */
extern const char *const run_figure_names[RUN_FIGURES];

#define OUTLINE_STEPS_MAX 8

struct run_figures {
    enum standing state;     /* the worst of its workers', unless one is running */
    int64_t time_ms;         /* of its latest report */
    int64_t of[RUN_FIGURES]; /* or FIGURE_ABSENT */
    size_t step_count;
    struct step_time {
        uint32_t name; /* step_name_hash */
        int64_t elapsed_ms;
        int64_t cpu_ns;         /* or FIGURE_ABSENT */
    } steps[OUTLINE_STEPS_MAX]; /* the longest */
};

struct run_outline {
    struct run_place place;
    char *array_id; /* NULL unless it is a task of an array */
    struct run_figures figures;
    struct usage_shares shares;
    int64_t id; /* by which its index loads the record */
};

/* Tells a step from the others of its list, and is the same in the next run: "the second `sort`". */
uint32_t step_name_hash(const struct step_list *steps, const struct step *step);

/* Keeps the higher times for a name, and the longest steps. */
void run_figures_add_step(struct run_figures *figures, struct step_time step);

/* Adds a task, which started at `from_started_ms`, to an array that started at *started_ms. */
void run_figures_add_task(struct run_figures *figures, int64_t *started_ms, const struct run_figures *from,
                          int64_t from_started_ms);

/* NAN where it is absent. */
double run_figure_get(const struct run_figures *figures, enum run_figure figure);
double run_figure_of_step(const struct run_figures *figures, uint32_t name, enum run_figure figure);

/* Of two states, the one that speaks for both. */
enum standing run_state_of_both(enum standing a, enum standing b);

/* Which runs a reader wants. Starts as {0}, and owns nothing. */
struct run_filter {
    const char *job;        /* NULL for all */
    const char *search;     /* a part of the job's name or of the run id, in any case; NULL for all */
    struct text_map labels; /* as usage_share_matches has them, of any one attempt */
    int64_t since_ms;       /* it has reported at this time or later */
    int64_t until_ms;       /* unless 0, it started before this time */
    unsigned states;        /* unless 0, a bit for each standing that is wanted */
};

/* The job is not looked at: an index gives only the job's runs. */
bool run_filter_passes(const struct run_filter *filter, const struct run_outline *outline);
