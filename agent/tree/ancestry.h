/* The links from members to their parents. They set the order of reading, and say where the usage of a member
 * that has gone will arrive. For the tracker's own use. */
#pragma once

#include "agent/tree/member_table.h"
#include "agent/tree/tree.h"

/* Links a member to the one that its `parent_pid` names, or to none. */
void ancestry_link(const struct member_table *members, struct member *member);

/* Links it to its nearest living ancestor. Only its own files can name its new parent, so it becomes stale.
 */
void ancestry_skip_gone(struct member *member);

/* A new worker can be the parent of an older one, which must from then on be read after it. */
void ancestry_link_trees(struct member_table *members);

/* Tells the right ledger to expect what a gone member used. */
void ancestry_expect_usage(struct member *member);
