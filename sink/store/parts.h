/* The parts of a stored run (core/query/run_cut.h), from its records and from the attempts that are in none.
 * Each of these runs inside a transaction, and starts `scan` again. */
#pragma once

#include "sink/store/records.h"
#include "sink/store/scan.h"

/* Adds the parts that the unrecorded attempts make up. For each it adds the id of its array, or "". */
void parts_list_unrecorded(struct scan *scan, const struct run *run, const struct unrecorded *unrecorded,
                           struct run_parts *ret, struct text_list *ret_array_ids);

/* Sums a part's attempts. The scan must be of every key. */
struct run_record parts_sum(struct scan *scan, const struct run *run, const struct run_part *part,
                            const char *array_id);

/* Fills `ret` with up to `count` parts of a run with no id, newest first. */
void parts_list_newest(struct database *database, struct scan *scan, const struct run *run, int64_t count,
                       struct run_parts *ret);

/* The same run, of which a scan gives only that part. It borrows the names. */
struct run parts_narrow(const struct run *run, const struct run_part *part);

/* Narrows a run with no id to the chosen part, and leaves any other as it is. Returns false if it has no such
 * part. */
bool parts_choose(struct database *database, struct run *run, struct part_choice choice);

/* The choice of the part that holds the attempt of that number. */
struct part_choice parts_choice_of_attempt(struct database *database, int64_t run, int64_t number);
