/* The stored records of runs (core/query/run_record.h), in two tables. `run_outlines` is small and in the
 * order of run_place_compare, so that lists and sums go through it alone. `run_records` has the rest, as the
 * JSON that /v1/runs serves. A run with no id has a record for each of its parts.
 *
 * A record is never out of date. When a report changes a run, the records from that point on are deleted, and
 * a row of `unrecorded_runs` tells readers to sum the attempts instead: see record_upkeep.h.
 *
 * Each of these runs inside a transaction. */
#pragma once

#include "core/query/run_index.h"
#include "sink/store/runs.h"

/* The attempts of a run that are in no record: those that started at `from_ms` or later. None of them has a
 * number below `first_number`. */
struct unrecorded {
    int64_t from_ms, first_number;
};

/* Returns false if all of the run is recorded. */
bool records_find_unrecorded(struct database *database, int64_t run, struct unrecorded *ret);

void records_save(struct database *database, int64_t run, const struct run_part *part,
                  const struct run_record *record);

/* Deletes the record that holds that start, or else the one before it, and all later ones. Returns the
 * attempts that were in them, and all that start later. */
struct unrecorded records_withdraw(struct database *database, int64_t run, int64_t started_ms);

/* Returns how many damaged outlines it passed over. */
int64_t records_walk(struct database *database, const struct run_scope *scope, run_visitor *visit,
                     void *context);

/* Returns -EBADMSG if it is damaged. */
int records_load(struct database *database, const struct run_outline *outline, struct run_record *ret);

/* These add recorded parts of a run: the newest, and the last to start at that time or before. */
void records_list_parts(struct database *database, const struct run *run, int64_t count,
                        struct run_parts *ret);
void records_find_part(struct database *database, int64_t run, int64_t started_ms, struct run_parts *ret);
