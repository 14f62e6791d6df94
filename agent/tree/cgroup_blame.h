/* Decides which of a cgroup's OOM kills and failed forks are the worker's. The kernel counts them by group,
 * and without privilege does not say whose they were.
 *
 *                       In a group of its own              In a shared group
 *   An OOM kill         one of its processes has ended,    one of its processes got SIGKILL
 *   is the worker's if  and no bystander has               at that time
 *
 *   A failed fork       always                             its command fails soon after
 */
#pragma once

#include "agent/tree/tracker.h"

/* Brings the snapshot's `cgroup_events` up to date. With `review`, and after any kill, it also looks again at
 * who is in the group. Returns whether there has been a kill, or the first failed fork. */
bool tree_read_cgroup_events(struct tree *tree, const struct tracker *tracker, bool review);
