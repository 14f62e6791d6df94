/* The totals and the summary of a large run, which the writer changes in the same transaction as the reports
 * (totals_writer.h), so that reading them does not depend on the number of attempts.
 *
 * Attempts that share a layout and a state differ only in their numbers. Each such group is one row of sums,
 * and a read merges the groups by the same rules as it would merge attempts:
 *
 *   w1  running  layout 4  cpu 10  rss 5       running  layout 4  cpu 30  rss 12  (2 attempts)
 *   w2  running  layout 4  cpu 20  rss 7   ->  exited   layout 4  cpu 40  rss 9   (1 attempt)
 *   w3  exited   layout 4  cpu 40  rss 9       totals:            cpu 70  rss 12
 *
 * The attempts remain the truth. Where the kept totals are missing, out of date or damaged, a reader scans.
 */
#pragma once

#include "core/query/run_summary.h"
#include "sink/store/runs.h"
#include "sink/store/sums.h"

/* Scanning a smaller run costs about as little as reading its sums. */
#define KEPT_TOTALS_ATTEMPTS_MIN 32

/* Fills all of `ret`, which starts as {0}, but its names. The totals are of the series that pass `keys`.
 * Returns false, with `ret` unchanged, if the caller must scan. */
bool kept_totals_read(struct database *database, const struct run *run, const struct text_list *keys,
                      struct run_summary *ret);

/* The rest is for the writer. */

/* A row of `run_summaries`. */
struct kept_summary {
    int64_t workers[STANDINGS];
    int64_t attempts, summed_attempts; /* the second leaves out those that are enclosed */
    int64_t started_ms, time_ms;
    int64_t valid_until_ms; /* no attempt that is counted as running has an earlier deadline */
};

/* Returns false if the row is missing, empty or damaged, or if an attempt may have been lost by `clock_ms`.
 */
bool kept_summary_load(struct database *database, int64_t run, uint64_t run_seed, int64_t clock_ms,
                       struct kept_summary *ret);

/* NULL empties the row, which must be there. */
void kept_summary_save(struct database *database, int64_t run, uint64_t run_seed,
                       const struct kept_summary *summary);

/* The key of a row of `run_sums`. */
struct sums_key {
    int64_t run, layout, state;
    int64_t unsketched; /* a hash of which summaries have a count but no buckets, since totals mark those */
};

/* A missing row is empty sums. Returns false if the row is damaged. Call sums_done either way. */
bool kept_sums_load(struct database *database, const struct sums_key *key, struct sums *ret);
void kept_sums_save(struct database *database, const struct sums_key *key, const struct sums *sums);

void kept_totals_delete(struct database *database, int64_t run);
