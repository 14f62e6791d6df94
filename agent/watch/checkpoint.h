/* What `watch` saves so that, restarted, it can go on with the same attempts. It is written before the
 * reports that it covers go out, so no reader has seen more than it holds. */
#pragma once

#include "agent/engine/engine.h"

struct checkpoint;

/* `identity` tells this agent's file from those of other agents in the same state directory. Returns -EBUSY
 * if an agent with the same identity is still running at the deadline. Leaves *ret alone on any failure. */
int checkpoint_open(const char *state_dir, const char *identity, int64_t deadline_ns,
                    struct checkpoint **ret);

/* Waits for the last save to be written. Accepts NULL, as do the others. */
void checkpoint_close(struct checkpoint *checkpoint);

/* Call it at every sample, with the number of reports that are about to go out; pacing.h says when it writes.
 * Waits briefly for the disk. A slower write finishes by itself, and only the newest save waits behind it. */
void checkpoint_save(struct checkpoint *checkpoint, const struct engine *engine,
                     struct report_counts reports);

/* Makes an attempt of a saved report, for a rule's key; or returns NULL, leaving the report, if there is no
 * such rule any more, or another agent has taken the worker over. */
typedef struct attempt *checkpoint_restore(void *context, const char *rule_key, struct report *report,
                                           uint64_t since_ticks, pid_t root, uint64_t root_start_ticks);

/* Brings the saved attempts back, with their surviving processes. One with none ends at the next sample. */
void checkpoint_resume(struct checkpoint *checkpoint, struct engine *engine, checkpoint_restore *restore,
                       void *context);
