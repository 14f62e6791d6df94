/* The request that a worker has from its scheduler. It fills the gaps in the one that the options give.
 *
 * Four workers that one batch script starts side by side all read the job's 4 cores in their variables. Only
 * the first of them takes that request, so that the requests of a run add up to no more than it was given. */
#pragma once

#include "agent/engine/attempt.h"
#include "agent/engine/identity.h"

/* Does nothing if the identity has no request, or if another live worker has taken its share. */
void attempt_take_request(struct attempt *attempt, const struct agent_options *options,
                          const struct identity *identity);

/* The request leaves the report at the next attempt_apply_settings. */
void attempt_drop_request(struct attempt *attempt);
