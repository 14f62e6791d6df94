/* Keeps the totals of kept_totals.h in step with the reports, for one transaction. A new report takes the
 * attempt's last report out of its group's sums, and goes into the sums of its own group.
 *
 * Some changes cannot be made in that way: a peak falls, an outer attempt arrives after an inner one, an
 * attempt is lost, a row is damaged. The run's totals are then withdrawn, and totals_upkeep.h sums the run
 * again. Readers scan meanwhile, so they never get a wrong total. */
#pragma once

#include "sink/store/kept_totals.h"
#include "sink/store/layouts.h"

/* Starts with its first three members set. */
struct totals_writer {
    struct database *database;
    struct layout_cache *layouts;
    int64_t clock_ms; /* the listening clock, as this transaction stores it */
    bool withdrew;    /* some run's totals must be summed again */
    struct obstack *arena;
    struct {
        struct open_run *items;
        size_t count, capacity;
    } runs;
    struct {
        struct open_sums *items;
        size_t count, capacity;
    } sums;
};

/* One row of `attempts` that has just been written. */
struct attempt_change {
    int64_t run, run_attempts;
    uint64_t run_seed;
    const struct report *report;
    const struct attempt_row *row;
    const struct attempt_row *before; /* NULL for a new attempt */
    bool damaged;                     /* `before` cannot be believed */
};

/* The layout of `before` must still be stored. */
void totals_writer_note(struct totals_writer *writer, const struct attempt_change *change);

/* Adds an attempt to the stored sums, or with a `sign` of -1 takes it out. Returns false as sums_add does. */
bool totals_writer_add(struct totals_writer *writer, int64_t run, int64_t layout, const struct report *report,
                       int sign);

/* Writes what it holds, and frees it. Call it before the transaction ends. */
void totals_writer_finish(struct totals_writer *writer);

/* Asks for upkeep of the run's totals a little before `valid_until_ms`, or with INT64_MAX for none. */
void totals_writer_schedule(struct totals_writer *writer, int64_t run, int64_t valid_until_ms);

/* Which of a worker's attempts speaks for it can change with no push while a start lies in the future. */
bool start_is_settled(int64_t started_ms);
