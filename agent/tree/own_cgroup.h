#pragma once

#include "agent/tree/tracker.h"

/* Gives a tree those folders of its first process's cgroup that hold nothing but the worker and the agent, so
 * that their figures and limits are the worker's. Returns whether there is any. */
bool tree_claim_cgroup(struct tree *tree, const struct tracker *tracker);
