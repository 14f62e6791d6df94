/* Which levels of a cgroup are a worker's own, so that their figures and limits are the worker's.
 *
 * Such a level holds only the worker, the agent and bystanders. A bystander is small and all but idle, like
 * the shell that waits for `run`. It belongs to no other worker, and it is either in the worker's group or
 * an ancestor of the worker. A level that has once held more stays shared. */
#pragma once

#include "agent/tree/tracker.h"

/* Gives a tree the cgroup of its first process, unless it has it already or a rule named one. Returns whether
 * that changed anything. A new cgroup has been reviewed. */
bool tree_follow_cgroup(struct tree *tree, const struct tracker *tracker);

/* Looks again at who else is in the tree's cgroup and in its limited ancestors. Returns the number of
 * bystanders under the worker's own memory limit. */
unsigned tree_review_cgroup(struct tree *tree, const struct tracker *tracker);

/* Are its cgroup's events worth reading? Under `watch`, which learns nothing of how a process ended, they are
 * only if the worker has had the group of some controller to itself. */
bool tree_follows_events(const struct tree *tree);
