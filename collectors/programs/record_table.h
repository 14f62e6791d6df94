/* The records of one worker's processes, and the rows and steps that they add to as they end.
 *
 * A sample goes: record_table_forget for each process that has gone, record_table_apply for each event,
 * record_table_sample, and settle_ended. */
#pragma once

#include "collectors/programs/step_table.h"

struct record_list {
    struct program_record **items;
    size_t count, capacity;
};

/* Starts as {0}, but for the settings. */
struct record_table {
    bool traced;         /* the kernel tracer tells of every process, so no child goes unseen */
    bool with_arguments; /* whole command lines are wanted */
    const struct program_name *launched; /* under `run`: the command as it was typed; else NULL */
    int64_t numbered_ms; /* after a restart: processes that began before this are in the rows already */

    struct record_list open;  /* sorted by PID */
    struct record_list ended; /* in this sample */
    struct program_map rows;  /* what ended processes and earlier names used; bounded */
    struct step_table steps;

    struct program_record *root; /* NULL once it has ended */
    char *command;               /* interned: that of the root */
    int64_t previous_ns;         /* the last sample that it was given */
    struct amounts estimated;    /* in the rows, but worked out from rates */
    uint64_t made;               /* records so far */
    unsigned births;             /* in this sample, processes and threads that a sample or an event showed */
    bool unsettled;              /* some record may have ended, or waits for its name or its end */
    bool events_lost, had_root, command_ended;
};

void record_table_done(struct record_table *table);

void record_table_forget(struct record_table *table, const struct process *process);
void record_table_apply(struct record_table *table, const struct process_event *event, bool fenced);

/* Reads the processes that have run, and moves the records that have ended to `ended`. */
void record_table_sample(struct record_table *table, const struct snapshot *snapshot);
