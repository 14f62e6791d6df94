#include "sink/store/runs.h"

#include <assert.h>

#include "core/base/text.h"

#define SELECT_RUNS "SELECT id, job, run_id, attempts, last_started_ms, received_ms FROM runs "

/* The order of run_place_compare, as an index has it. */
#define LATEST " ORDER BY last_started_ms DESC, run_id DESC LIMIT 1"

void run_list_done(struct run_list *runs) {
    assert(runs);
    FOREACH (run, runs->items, runs->count) {
        free(run->job);
        free(run->run_id);
    }
    free(runs->items);
    *runs = (struct run_list){0};
}

/* A damaged name may be anything. The checksums of the run's reports then fail. */
static char *column_name(sqlite3_stmt *row, int column) {
    return text_make_utf8(xstrdup(column_text(row, column) ?: ""));
}

/* Adds runs until they hold `attempts_max` attempts. */
static bool add_runs_up_to(struct database *database, sqlite3_stmt *row, int64_t attempts_max,
                           struct run_list *runs) {
    size_t before = runs->count;
    for (int64_t attempts = 0; attempts < attempts_max && database_step(database, row);) {
        struct run run = {sqlite3_column_int64(row, 0), column_name(row, 1),
                          column_name(row, 2),          sqlite3_column_int64(row, 3),
                          sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};
        attempts += MAX(MIN(run.attempts, INT32_MAX), 1);
        APPEND(runs, run);
    }
    return runs->count > before;
}

static bool add_runs(struct database *database, sqlite3_stmt *row, struct run_list *runs) {
    return add_runs_up_to(database, row, INT64_MAX, runs);
}

int64_t runs_last_deadline_ms(struct database *database) {
    assert(database);
    return database_integer(database,
                            SQL(database, "SELECT max(deadline_ms) FROM runs WHERE deadline_ms > 0"), 0);
}

bool runs_find(struct database *database, const char *job, const char *run_id, struct run_list *runs) {
    assert(database && runs);
    sqlite3_stmt *row =
        run_id ? SQL(database, SELECT_RUNS "WHERE job = ? AND run_id = ?", SQL_TEXT(job), SQL_TEXT(run_id))
               : SQL(database, SELECT_RUNS "WHERE job = ?" LATEST, SQL_TEXT(job));
    return add_runs(database, row, runs);
}

bool runs_find_id(struct database *database, const char *job, int64_t id, struct run_list *runs) {
    assert(database && runs);
    return add_runs(
        database,
        SQL(database, SELECT_RUNS "WHERE id = ? AND job = ifnull(?, job)", SQL_INTEGER(id), SQL_TEXT(job)),
        runs);
}

void runs_list(struct database *database, const char *job, bool only_latest, int64_t before_id, int64_t limit,
               struct run_list *runs) {
    assert(database && runs);
    static const char *const by_latest_and_job[2][2] = {
        {SELECT_RUNS "WHERE +job IS NOT NULL AND id < ?2 ORDER BY id DESC LIMIT ?3",
         SELECT_RUNS "WHERE job = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"},
        {SELECT_RUNS "WHERE id IN (SELECT run FROM latest_runs WHERE run < ?2 ORDER BY run DESC LIMIT ?3)"
                     " ORDER BY id DESC",
         SELECT_RUNS "WHERE id = (SELECT run FROM latest_runs WHERE job = ?1 AND run < ?2) LIMIT ?3"},
    };
    const char *sql = by_latest_and_job[only_latest][job != NULL];
    add_runs(database, SQL(database, sql, SQL_TEXT(job), SQL_INTEGER(before_id), SQL_INTEGER(limit)), runs);
}

void runs_list_unrecorded(struct database *database, const char *job, struct run_list *runs) {
    assert(database && runs);
    add_runs(database,
             SQL(database,
                 SELECT_RUNS "WHERE id IN (SELECT run FROM unrecorded_runs) AND +job = ifnull(?, job)",
                 SQL_TEXT(job)),
             runs);
}

#define ELECT_LATEST(job) \
    "INSERT OR REPLACE INTO latest_runs SELECT id, job FROM runs WHERE job = " job LATEST

void runs_note_start(struct database *database, const char *job) {
    assert(database);
    database_change(database, SQL(database, ELECT_LATEST("?"), SQL_TEXT(job)));
}

void runs_note_removal(struct database *database, int64_t run) {
    assert(database);
    if (!database_integer(database,
                          SQL(database, "SELECT 1 FROM latest_runs WHERE run = ?", SQL_INTEGER(run)), 0))
        return;
    database_change(database, SQL(database, ELECT_LATEST("(SELECT job FROM latest_runs WHERE run = ?)"),
                                  SQL_INTEGER(run)));
    database_change(database, SQL(database, "DELETE FROM latest_runs WHERE run = ?", SQL_INTEGER(run)));
}

/* The statements of runs_list_recent, for the runs that meet a condition. Each names the index that finds
 * them: `running_index` for those that are running, and `index` for all. */
#define RECENT_SQL(running_index, index, condition) \
    { \
        SELECT_RUNS running_index " WHERE received_ms >= ?1 AND " condition \
                                  " AND +job IS NOT NULL AND " RUN_IS_RUNNING, \
            SELECT_RUNS index " WHERE received_ms >= ?1 AND " condition \
                              " AND +job IS NOT NULL AND NOT " RUN_IS_RUNNING \
                              " ORDER BY received_ms DESC, id DESC", \
            "SELECT count(*) FROM runs " index " WHERE received_ms >= ?1 AND " condition \
    }
#define ANY_OR_THAT_RUN_ID "(?3 IS NULL OR run_id = ?3)"

int64_t runs_list_recent(struct database *database, const struct recent_runs *wanted, struct run_list *runs) {
    assert(database && wanted && runs);
    static const struct recent_sql {
        const char *running, *ended, *count;
    } of_all = RECENT_SQL("INDEXED BY runs_by_deadline", "INDEXED BY runs_by_age", ANY_OR_THAT_RUN_ID),
      of_job = RECENT_SQL("INDEXED BY runs_by_deadline", "INDEXED BY runs_by_job", "job = ?2"),
      of_run = RECENT_SQL("", "", "job = ?2 AND run_id = ?3");
    const struct recent_sql *sql = !wanted->job ? &of_all : wanted->run_id ? &of_run : &of_job;
    struct sql_argument arguments[] = {
        SQL_INTEGER(wanted->since_ms), SQL_TEXT(wanted->job), SQL_TEXT(wanted->run_id), {0}};
    if (sql == &of_job)
        arguments[2] = (struct sql_argument){0};

    size_t before = runs->count;
    add_runs(database, database_query(database, sql->running, arguments), runs);
    sqlite3_stmt *ended = database_query(database, sql->ended, arguments);
    add_runs_up_to(database, ended, wanted->ended_attempts_max, runs);
    if (!sqlite3_stmt_busy(ended) || !database_step(database, ended))
        return 0;
    return database_integer(database, database_query(database, sql->count, arguments), 0) -
           (int64_t)(runs->count - before);
}

void runs_list_after(struct database *database, struct run_position after, int64_t limit,
                     struct run_list *runs) {
    assert(database && runs);
    add_runs(database,
             SQL(database,
                 SELECT_RUNS "INDEXED BY runs_by_age WHERE (received_ms, id) > (?, ?) AND +job IS NOT NULL"
                             " ORDER BY received_ms, id LIMIT ?",
                 SQL_INTEGER(after.received_ms), SQL_INTEGER(after.id), SQL_INTEGER(limit)),
             runs);
}
