/* The table of layouts, in which a layout's hash both finds it and checks it. Each of these runs inside a
 * transaction. */
#pragma once

#include "sink/store/rows.h"

/* Returns the id of the run's layout with these bytes. It adds one that is missing, and repairs one that is
 * damaged, which heals every report and point that uses it. */
int64_t layouts_ensure(struct database *database, int64_t run, struct packed packed);

/* Returns false if the layout is missing or damaged. The bytes are valid until the next call. */
bool layouts_read(struct database *database, int64_t id, struct packed *ret);
