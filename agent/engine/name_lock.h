/* Keeps the live workers of one run on one host from sharing a name, whichever agents count them. */
#pragma once

#include "core/model/report.h"

/* Marks the report's worker as live, until name_lock_release or the agent's end. With `unique`, a name that
 * is taken gets the lowest free -N. Returns the key of the lock, or 0 if another agent holds it. */
int64_t name_lock_take(struct report *report, bool unique);

/* Accepts 0. */
void name_lock_release(int64_t key);

/* The key that name_lock_take returns if the name is free. */
int64_t name_lock_key(const struct report *report);
