/* The sampling loop's body and its schedule. The caller does the sleeping. */
#pragma once

#include "agent/engine/attempt_report.h"
#include "agent/pacing.h"

struct engine {
    struct tracker tracker;
    struct attempt *attempts;
    size_t attempt_count;
    struct outputs *outputs;
    uint64_t configured_ticks; /* when it was given its options: the moment that `watch` attaches */
    int64_t interval_ns, report_interval_ns;
    int64_t next_sample_ns, next_report_ns;

    /* Optional, for `watch`. `select` may begin attempts and adopt processes; it is given the new processes
     * that belong to no worker. `save` is called at every sample, before its reports go out. */
    void (*select)(void *context, const struct pid_list *candidates);
    void (*save)(void *context, struct report_counts counts);
    void *context;
    struct text_list unmatched_rules; /* those that have found no worker for too long */

    struct packed_report *last_report; /* the final one of the attempt that ended last */

    int64_t step_ns; /* grows to the interval */
    int64_t next_listing_ns;
    int64_t rounds;                  /* of reports, so far */
    bool collectors[COLLECTORS_MAX]; /* those that are switched on */
    bool any_leaving;
    int64_t cpu_ns;
    struct agent_cost cost;
    struct series_map failures;   /* the agent's own, since they were last given to the attempts */
    struct output_counts counted; /* of the present outputs, at the last sample */
};

/* `after` is as for new_pids_init. With a `tracer_refusal`, the kernel tracer is not tried. */
void engine_init(struct engine *engine, const struct agent_options *options, pid_t after,
                 const char *tracer_refusal);

/* Gives the outputs until the deadline, and frees everything. */
void engine_done(struct engine *engine, int64_t deadline_ns);

/* Takes new intervals and outputs, giving the old outputs until the deadline. */
void engine_reconfigure(struct engine *engine, const struct agent_options *options, int64_t deadline_ns);

/* Adds an attempt, which reports at the next sample. */
void engine_add(struct engine *engine, struct attempt *attempt);

/* Makes an attempt's next report its last, whether or not its tree has ended. */
void engine_leave(struct engine *engine, struct attempt *attempt);

/* Samples every attempt and sends the reports that are due. An attempt ends, with a last report, when it is
 * `leaving` or, under `watch`, when its tree has ended. The caller may have set its state and exit. */
void engine_sample(struct engine *engine);

/* For the time between samples. Returns when to call it again, which is `next_sample_ns` at the latest. */
int64_t engine_glance(struct engine *engine);
