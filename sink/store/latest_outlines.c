#include "sink/store/latest_outlines.h"

#include <assert.h>

#define SELECT_LATEST "SELECT job, state FROM latest_outlines "
#define UNRECORDED_JOBS "(SELECT job FROM unrecorded_runs CROSS JOIN runs ON id = run WHERE job NOT NULL)"

void job_candidates_done(struct job_candidates *candidates) {
    assert(candidates);
    text_list_done(&candidates->names);
}

/* Returns NULL for a job that has no state here, and so is in no count. */
static size_t *count_of(sqlite3_stmt *row, struct job_candidates *candidates) {
    int64_t state = sqlite3_column_int64(row, 1);
    bool known = sqlite3_column_type(row, 1) == SQLITE_INTEGER && state >= 0 && state < STANDINGS;
    return known ? &candidates->others[state] : NULL;
}

static void read_counts(struct database *database, struct job_candidates *candidates) {
    sqlite3_stmt *row = SQL(database, "SELECT jobs, state FROM job_counts WHERE jobs > 0");
    while (database_step(database, row)) {
        size_t *count = count_of(row, candidates);
        if (count)
            *count = (size_t)sqlite3_column_int64(row, 0);
    }
}

static bool add_jobs(struct database *database, sqlite3_stmt *row, size_t count_max,
                     struct job_candidates *candidates) {
    while (candidates->names.count <= count_max && database_step(database, row)) {
        text_list_add(&candidates->names, column_text(row, 0) ?: "");
        size_t *count = count_of(row, candidates);
        if (count && *count > 0)
            --*count;
    }
    sqlite3_reset(row);
    return candidates->names.count <= count_max;
}

bool latest_outlines_choose(struct database *database, const struct run_ranking *ranking, size_t count_max,
                            struct job_candidates *ret) {
    assert(database && ranking && ret && ret->names.count == 0);
    if (ranking->column != RUN_COLUMN_ACTIVITY || !ranking->falling)
        return add_jobs(database, SQL(database, SELECT_LATEST), count_max, ret);

    read_counts(database, ret);
    sqlite3_stmt *unknown = SQL(database, SELECT_LATEST "WHERE time_ms IS NULL OR job IN " UNRECORDED_JOBS);
    if (!add_jobs(database, unknown, count_max, ret))
        return false;
    /* The order is that of run_ranking.c, ties included. */
    sqlite3_stmt *first =
        SQL(database,
            SELECT_LATEST "INDEXED BY latest_by_time WHERE time_ms NOT NULL AND (?1 = 0 OR ?1 >> state & 1)"
                          " AND job NOT IN " UNRECORDED_JOBS
                          " ORDER BY time_ms DESC, rank_ms DESC, run_id DESC, job DESC LIMIT ?2",
            SQL_INTEGER(ranking->states), SQL_INTEGER(run_ranking_rows_needed(ranking)));
    return add_jobs(database, first, count_max, ret);
}
