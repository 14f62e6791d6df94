/* What an output is: something that takes reports on a thread of its own, such as the journal writer, the
 * dump file or a pusher. agent/engine/outputs.c starts the outputs and feeds them. */
#pragma once

#include "agent/journal_name.h"
#include "core/model/packed_report.h"

/* The latest report of one attempt. Reports are cumulative, so an output that falls behind is given only the
 * latest: if reports 4, 5 and 6 wait in its queue, it gets report 6, with a `first_seq` of 4 and the
 * extremes of all three (extremes.h). */
struct update {
    struct journal_name name;
    bool journaled; /* the report can be read back from the state directory */
    struct packed_report *report;
    int64_t first_seq;
};

/* Starts as {0}, and holds one reference to each report. */
struct update_list {
    struct update *items;
    size_t count, capacity;
};

void update_list_add(struct update_list *list, const struct update *update);

/* Leaves one update an attempt: the attempt's latest, in the place of its first. */
void update_list_merge(struct update_list *list);

void update_list_done(struct update_list *list);

/* All of an agent's outputs add to these. */
struct output_counters {
    _Atomic int64_t push_failures, dropped_reports, rejected_points;
};

struct output_type {
    /* Takes the queued updates: at most one an attempt, and possibly none. Returns the monotonic time at
     * which to be called again even if nothing is queued, or 0 for no such call. Once `closing` is set, the
     * output is called again only if that time is before the agent's deadline. */
    int64_t (*work)(void *output, struct update_list *updates, bool closing);

    /* Called on the output's thread, after the last `work`. */
    void (*free)(void *output);
};
