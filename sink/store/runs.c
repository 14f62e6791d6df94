#include "sink/store/runs.h"

#define SELECT_RUNS "SELECT id, job, run_id FROM runs WHERE "

void run_list_done(struct run_list *runs) {
    FOREACH (run, runs->items, runs->count) {
        free(run->job);
        free(run->run_id);
    }
    free(runs->items);
    *runs = (struct run_list){0};
}

static bool add_runs(struct database *database, sqlite3_stmt *row, struct run_list *runs) {
    size_t before = runs->count;
    while (database_step(database, row))
        APPEND(runs, (struct run){sqlite3_column_int64(row, 0), xstrdup(column_text(row, 1)),
                                  xstrdup(column_text(row, 2))});
    return runs->count > before;
}

bool runs_find(struct database *database, const char *job, const char *run_id, struct run_list *runs) {
    sqlite3_stmt *row =
        run_id ? SQL(database, SELECT_RUNS "job = ? AND run_id = ?", SQL_TEXT(job), SQL_TEXT(run_id))
               : SQL(database, SELECT_RUNS "job = ? ORDER BY last_started_ms DESC, run_id DESC LIMIT 1",
                     SQL_TEXT(job));
    return add_runs(database, row, runs);
}

bool runs_find_id(struct database *database, const char *job, int64_t id, struct run_list *runs) {
    return add_runs(database, SQL(database, SELECT_RUNS "id = ? AND job = ?", SQL_INTEGER(id), SQL_TEXT(job)),
                    runs);
}

void runs_list(struct database *database, const char *job, int64_t before_id, int64_t limit,
               struct run_list *runs) {
    add_runs(database,
             SQL(database, SELECT_RUNS "id < ? AND job = ifnull(?, job) ORDER BY id DESC LIMIT ?",
                 SQL_INTEGER(before_id), SQL_TEXT(job), SQL_INTEGER(limit)),
             runs);
}

void runs_list_recent(struct database *database, int64_t since_ms, struct run_list *runs) {
    add_runs(database,
             SQL(database, SELECT_RUNS "received_ms >= ? AND +job IS NOT NULL", SQL_INTEGER(since_ms)), runs);
}
