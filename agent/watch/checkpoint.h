/* A checkpoint is what `watch` saves so that, after a restart, it can go on with the same attempts. For each
 * attempt it holds the report, the live processes, and the *level*: the sum of those processes' own counters
 * in /proc, which go on rising while no agent runs.
 *
 *   old agent:  sample --> checkpoint --> journal --> receivers        (killed)
 *                              |             |
 *   new agent:           report + level    floor
 *                              |             |
 *       total = max(saved total + the level now - the saved level, floor)
 *
 * For example, the checkpoint says that a worker has used 50 s of CPU time, at a level of 80 s, since its
 * processes had used 30 s before `watch` found them. After the restart the level is 87 s, so the total is 57
 * s. A process that ended meanwhile, and that no member reaped, takes its share of the level with it. The
 * total is then too low, so a resumed attempt's counters are marked approximate.
 *
 * The checkpoint is normally written before the reports that it covers go out. It can be older than they are
 * if the disk is slow, or if there are many workers (agent/pacing.h). So the last report in the journal is a
 * floor for all that follow. Had that report said 58 s, the total would stay at 58 s until it caught up. */
#pragma once

#include "agent/engine/engine.h"

struct checkpoint;

/* `identity` tells this agent's file from those of other agents in the same state directory. Returns -EBUSY
 * if an agent with the same identity is still running at the deadline. Leaves *ret alone on any failure. */
int checkpoint_open(const char *state_dir, const char *identity, int64_t deadline_ns,
                    struct checkpoint **ret);

/* Waits for the last save to be written. Accepts NULL, as do the others. */
void checkpoint_close(struct checkpoint *checkpoint);

/* Call it at every sample, with the counts of the reports that are about to go out; pacing.h says when it
 * writes. Waits briefly for the disk. A slower write finishes by itself, and only the newest save waits
 * behind it. */
void checkpoint_save(struct checkpoint *checkpoint, const struct engine *engine,
                     struct report_counts reports);

/* Makes an attempt of a saved report, for a rule's key; or returns NULL, leaving the report, if there is no
 * such rule any more, or another agent has taken the worker over. */
typedef struct attempt *checkpoint_restore(void *context, const char *rule_key, struct report *report,
                                           uint64_t since_ticks, pid_t root, uint64_t root_start_ticks);

/* Brings the saved attempts back, with their surviving processes. One with none ends at the next sample. */
void checkpoint_resume(struct checkpoint *checkpoint, struct engine *engine, checkpoint_restore *restore,
                       void *context);
