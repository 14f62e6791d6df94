/* Placing a need in what is free. Both are allocations in the normal form. */
#pragma once

#include "core/resource/resource.h"

/* How many copies of `need` fit in `room`, which must be bound; INT64_MAX if it needs nothing. A bound entry
 * draws on its own instance. The unbound entries that a copy has on a device go together on any one instance,
 * never on a sum of them. `ret_scarcest`, unless NULL, gets the entry of `need` that runs out first. */
int64_t allocation_copies(const struct allocation *need, const struct allocation *room,
                          const struct allocation_entry **ret_scarcest);
