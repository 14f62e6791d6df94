/* Keeps an attempt's cgroup current: which one it is, what has happened there, and the limits that stand in
 * for a request that the user did not give. */
#pragma once

#include "agent/engine/attempt.h"

/* Call it before the collectors. `may_report` says that a report can follow this sample, and `due` that one
 * must. Returns true to ask for a report at once, since an OOM kill may soon take the agent. */
bool attempt_update_cgroup(struct attempt *attempt, const struct tracker *tracker, bool may_report, bool due);
