/* What `watch` saves so that, restarted, it can go on with the same attempts. It is written before the
 * reports that it covers go out, so no reader has seen more than it holds. */
#pragma once

#include "agent/engine/engine.h"

#define CHECKPOINT_FORMAT 1
#define CHECKPOINT_BYTES_MAX (256 << 20)

struct checkpoint;

/* `identity` tells this agent's file from those of other agents in the same state directory. Returns NULL
 * when there is no state directory, or an agent with the same identity is running. */
struct checkpoint *checkpoint_open(const char *state_dir, const char *identity);

/* Waits for the last save to be written. Accepts NULL, as do the others. */
void checkpoint_close(struct checkpoint *checkpoint);

/* Waits briefly for the disk; a slower write finishes by itself, and only the newest save waits behind it. */
void checkpoint_save(struct checkpoint *checkpoint, const struct engine *engine);

/* Makes an attempt of a saved report, for a rule's key; or returns NULL, leaving the report, if there is no
 * such rule any more. */
typedef struct attempt *checkpoint_revive(void *context, const char *rule_key, struct report *report,
                                          uint64_t since_ticks);

/* Brings the saved attempts back, with their surviving processes. One with none ends at the next sample. */
void checkpoint_resume(struct checkpoint *checkpoint, struct engine *engine, checkpoint_revive *revive,
                       void *context);
