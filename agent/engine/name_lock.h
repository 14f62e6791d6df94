/* Keeps the live workers of one run on one host from sharing a name, whichever agents count them. */
#pragma once

#include "core/model/report.h"

/* Marks the report's worker as live, until claim_release or the agent's end. With `unique`, a name that is
 * taken gets the lowest free -N. Returns the key of the lock, or 0 if another agent holds it. */
int64_t claim_name(struct report *report, bool unique);

/* Accepts 0. */
void claim_release(int64_t key);

/* The key that claim_name returns if the name is free. */
int64_t claim_key(const struct report *report);
