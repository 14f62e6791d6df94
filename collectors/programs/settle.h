#pragma once

#include "collectors/programs/record_table.h"

/* Adds the records that ended in this sample to their parents' accounts, to the rows and to the steps, and
 * frees them. */
void settle_ended(struct record_table *table, const struct snapshot *snapshot);
