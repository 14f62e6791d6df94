/* Keeps two `watch` agents on one host from counting the same processes into the same totals.
 *
 * Totals meet at a destination: the state directory, or a receiver's URL. An agent holds a lock for each of
 * its rules and each of its workers, once for every destination. Agents with no destination in common, or
 * with different jobs, take different locks and so may watch the same process. */
#pragma once

#include "agent/engine/host_lock.h"
#include "agent/engine/options.h"

/* Starts as {0}. */
struct overlap {
    char *boot_id;
    struct text_list destinations;
    struct host_locks presence, rules;
    bool waited; /* for another agent to release a rule */
};

/* Locks the rules. Fails, naming the other agent, if one is still locked when the wait ends (handover.h).
 * Call overlap_done whatever it returned. */
int overlap_init(struct overlap *overlap, const struct agent_options *options, int64_t deadline_ns,
                 struct error *error);
void overlap_done(struct overlap *overlap);

/* Does any other `watch` share a destination? */
bool overlap_is_possible(const struct overlap *overlap);

/* The agent that counts this process as the root of a worker in the report's run, or 0. */
pid_t overlap_find_agent(const struct overlap *overlap, const struct report *report, pid_t pid,
                         uint64_t start_ticks);

/* Locks a process as the root of a worker in the report's run, and returns 0. If another agent counts the
 * process or one of its ancestors, returns that agent and locks nothing. */
pid_t overlap_lock_worker(const struct overlap *overlap, const struct report *report, pid_t pid,
                          uint64_t start_ticks, struct host_locks *into);
