/* Within the source reader: a dump file or a state directory as a run index (core/query/run_index.h). */
#pragma once

#include "agent/source/kind.h"

/* As source_kind has them. */
int local_search(struct source *source, const struct run_search *search, struct run_page *ret,
                 struct error *error);
int local_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
                struct error *error);
