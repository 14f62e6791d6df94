/* Finds the run that a query names, in any of the ways of core/model/run_address.h. */
#pragma once

#include "sink/query.h"
#include "sink/store/runs.h"

/* Adds the one run, which is cut if a part of it is meant. With `cuts`, a run with no id is never meant
 * whole. A cursor keeps to the run, and the part, of its first page. */
int named_run_find(const struct query *query, bool cuts, struct database *database, struct run_list *runs,
                   struct error *error);
