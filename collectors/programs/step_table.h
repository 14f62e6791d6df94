/* Gathers a worker's processes into steps.
 *
 * The steps are the children of the root, unless the root is a shell or a launcher with only one child.
 * Whether a second child will come is not known until it does, so the first child's children are kept too, a
 * level down:
 *
 *   timeout 1h bash job.sh        level 0   bash job.sh            one child of a launcher: looked through
 *                                 level 1   curl, sort, python3    these are shown */
#pragma once

#include "collectors/programs/record.h"
#include "core/base/clock.h"
#include "core/model/steps.h"

#define STEP_LEVELS 4

/* A shell takes no longer than this to start its next command, or to exit. */
#define SHELL_PAUSE_MAX_NS (50 * NS_PER_MS)

/* Starts as {0}. */
struct step_table {
    struct step_levels *levels; /* NULL until there is a step */
    int64_t began_ns;           /* of the attempt */
    int64_t now_ns;             /* of the sample */
};

void step_table_done(struct step_table *table);

/* Takes over the steps that an earlier agent reported. */
void step_table_resume(struct step_table *table, const struct step_list *earlier);

/* Call these as a record gets its parent, and as it is about to be freed, children first. */
void step_table_join(struct step_table *table, struct program_record *record);
void step_table_leave(struct step_table *table, struct program_record *record);

/* A shell often executes its last command in place of forking. Call it before the record is renamed. Returns
 * true if a step begins, in which case what the record has used must have been credited before the call. */
bool step_table_exec_begins_step(const struct step_table *table, const struct program_record *record);
void step_table_begin_at_exec(struct step_table *table, struct program_record *record, int64_t time_ns);

/* Adds usage to the steps that the record is part of. */
void step_table_credit(const struct program_record *record, struct amounts amounts);

/* Raises the memory peaks of the open steps. */
void step_table_sample(struct step_table *table, const struct snapshot *snapshot);

/* `records` are those that have not left. */
void step_table_list(struct step_table *table, struct program_record *const *records, size_t count,
                     const struct snapshot *snapshot, struct step_list *ret);
