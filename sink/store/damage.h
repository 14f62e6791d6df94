/* What readers get in place of a report that is damaged. */
#pragma once

#include "core/model/report.h"
#include "sink/store/pack.h"

/* Starts as {0}. */
struct damage_list {
    struct damage {
        char *worker, *attempt;
    } * items;
    size_t count, capacity;
};

void damage_list_done(struct damage_list *list);

/* Takes any bytes for names, and keeps them as valid ones. Returns the entry. */
const struct damage *damage_list_add(struct damage_list *list, const char *worker, const char *attempt);

/* Adds the names of the series in `measures` to `names`, which has no values. */
void damage_note_names(const struct measures *measures, struct text_map *names);

/* Gives `report` the names of the damaged attempt, no values, and a reason under `unavailable` for each of
 * `names`. Any reader that sums reports then marks those totals, with no knowledge of damage. */
void damage_stand_in(const struct damage *damage, struct text_map *names, struct obstack *arena,
                     struct report *report);

/* Marks every total as approximate, for the lack of that report. */
void damage_mark_totals(const struct damage *damage, struct measures *totals);
