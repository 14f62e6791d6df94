/* The writer's work on the records of runs (records.h). A report that starts or ends an attempt withdraws its
 * run's record, and a report that only has new numbers finds it withdrawn already. A small run that has ended
 * is recorded again in the same transaction. A large one, or one that was lost, waits for upkeep.
 *
 * Each of these runs inside a transaction of the writer. */
#pragma once

#include "sink/store/scan.h"

/* Starts with its first two members set. */
struct record_writer {
    struct database *database;
    int64_t clock_ms;  /* the listening clock, as this transaction stores it */
    struct scan *scan; /* made when it is first needed */
    struct ended_run {
        int64_t run, attempts; /* how many of its attempts this transaction has ended */
    } * items;
    size_t count, capacity;
};

/* An attempt that started at that time is new, or has changed by more than its numbers. */
void record_writer_note(struct record_writer *writer, int64_t run, int64_t started_ms, int64_t number,
                        bool ended);

/* Records all of a run that is not running, whatever its size. */
void record_writer_catch_up(struct record_writer *writer, const struct run *run);

/* Records the small runs in which attempts have ended, and frees what it holds. */
void record_writer_finish(struct record_writer *writer);

/* As totals_upkeep_step and totals_upkeep_give_up. */
int64_t record_upkeep_step(struct database *database, int64_t until_ns);
void record_upkeep_give_up(struct database *database, int64_t run);

/* How far the listening clock must move for the next run to be due, or 0 if none waits. */
int64_t record_upkeep_next_due_ms(struct database *database);
