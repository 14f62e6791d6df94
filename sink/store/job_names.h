/* The jobs that have stored records (records.h), inside a transaction. */
#pragma once

#include "core/base/map.h"
#include "sink/store/database.h"

/* Adds their names, with one seek for each. Returns false, having added only some, if there are more than
 * `count_max`. */
bool job_names_list(struct database *database, size_t count_max, struct text_list *ret);
