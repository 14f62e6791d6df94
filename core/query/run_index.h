/* The runs of a source, newest first. `runs`, `usage` and JOB~N ask a state directory and a sink's store only
 * through this.
 *
 * A source has its runs in two forms, and the index merges them. Stored runs have a record already, in the
 * sink's store. Listed runs are only known by their place, and are summed from their reports when a walk
 * reaches them: all runs of a state directory, and those of a sink that are still changing. */
#pragma once

#include "core/base/error.h"
#include "core/query/run_cut.h"
#include "core/query/run_record.h"

struct run_scope {
    const char *job;               /* NULL for all */
    const char *array_id;          /* if not NULL, only the tasks of this array of `job` */
    const struct run_place *after; /* if not NULL, only older runs */
};

/* Returns false to end the walk. The outline is valid during the call. A visitor may load records. It may
 * also walk the tasks of an array, unless it is itself visiting such a walk. */
typedef bool run_visitor(const struct run_outline *outline, void *context);

struct listed_part {
    struct run_place place;
    char *array_id;
    struct run_part part;
    int64_t run;               /* the source's own number for the run that it is a part of */
    struct run_record *record; /* once it has been summed, if there was room to keep it */
};

/* A source puts this into a struct of its own, and sets the functions and `error`. */
struct run_index {
    int (*sum_listed)(struct run_index *index, const struct listed_part *part, struct run_record *ret);

    /* Both are NULL for a source that stores no records. Ids are above 0. */
    void (*walk_stored)(struct run_index *index, const struct run_scope *scope, run_visitor *visit,
                        void *context);
    int (*load_stored)(struct run_index *index, const struct run_outline *outline, struct run_record *ret);

    struct error *error;
    int status;      /* the first failure, after which walks end at once */
    int64_t damaged; /* how often a record was passed over because it is damaged */

    struct listed_part *items;
    size_t count, capacity;
    size_t kept_records;
    bool sorted;
};

void run_index_done(struct run_index *index);

/* Copies the names. Call it before the first walk. */
void run_index_list(struct run_index *index, const char *job, const char *run_id, const char *array_id,
                    const struct run_part *part, int64_t run);

void run_index_walk(struct run_index *index, const struct run_scope *scope, run_visitor *visit,
                    void *context);

/* Needs only the outline's place and id. Returns false if the record is gone, is damaged or cannot be read.
 */
bool run_index_load(struct run_index *index, const struct run_outline *outline, struct run_record *ret);
