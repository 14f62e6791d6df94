/* Starts the attempt of a worker that a rule has found: names it, and makes sure that no other agent counts
 * it. */
#pragma once

#include "agent/engine/engine.h"
#include "agent/watch/overlap.h"
#include "agent/watch/watch_list.h"

/* How long the environment of a process is waited for, to name its worker. */
#define NAMING_WAIT_NS (100 * NS_PER_MS)

/* The owner sets the first four. */
struct starter {
    struct engine *engine;
    const struct agent_options *options;
    const struct watch_list *watches;
    struct overlap overlap;

    const char *application_id; /* set while a Spark driver is being started */

    struct pid_list left_to_others; /* processes that a rule found while another agent counted them */
    unsigned endings_at_release;    /* the tracker's count, when names were last released */
    bool names_released;            /* in this sample */
};

void starter_done(struct starter *starter);

/* Starts an attempt with no members yet, named after a process if `stat` is not NULL. `info` may be NULL.
 * Returns NULL if the worker is left to another agent. */
struct attempt *starter_begin(struct starter *starter, struct watch *watch, pid_t pid,
                              const struct proc_stat *stat, const struct process_info *info);

/* Makes a worker of a process, unless it has gone, has a worker already, or is counted by another agent. */
bool starter_begin_process(struct starter *starter, struct watch *watch, pid_t pid, uint64_t start_ticks,
                           const struct process_info *info);

/* Goes on with the attempt of a saved report. Returns NULL if another agent has taken the worker over. */
struct attempt *starter_resume(struct starter *starter, struct watch *watch, struct report *report,
                               uint64_t since_ticks, pid_t root, uint64_t root_start_ticks);

/* Call it once a sample's attempts have been started. */
void starter_end_sample(struct starter *starter);
