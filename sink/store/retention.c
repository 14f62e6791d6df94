#include "sink/store/retention.h"

#include "core/base/clock.h"

#define ROWS_A_STEP 2000

static void take_apart(struct database *database, int64_t run) {
    static const char *const steps[] = {
        "DELETE FROM history WHERE run = ?1 AND (number, seq) IN"
        " (SELECT number, seq FROM history WHERE run = ?1 LIMIT ?2)",
        "DELETE FROM attempts WHERE run = ?1 AND (worker, attempt) IN"
        " (SELECT worker, attempt FROM attempts WHERE run = ?1 LIMIT ?2)",
        "DELETE FROM layout_uses WHERE run = ?1 AND (number, layout) IN"
        " (SELECT number, layout FROM layout_uses WHERE run = ?1 LIMIT ?2)",
    };
    FOREACH (sql, steps, ELEMENTSOF(steps))
        if (database_change(database, SQL(database, *sql, SQL_INTEGER(run), SQL_INTEGER(ROWS_A_STEP))) ==
            ROWS_A_STEP)
            return;
    database_change(database, SQL(database, "DELETE FROM runs WHERE id = ?", SQL_INTEGER(run)));
}

/* Of the runs last heard from before that time, the oldest in which nothing runs; or 0. */
static int64_t oldest_idle_run(struct database *database, int64_t before_ms) {
    sqlite3_stmt *run = SQL(database, "SELECT id FROM runs WHERE received_ms < ? ORDER BY received_ms, id",
                            SQL_INTEGER(before_ms));
    while (database_step(database, run)) {
        int64_t id = sqlite3_column_int64(run, 0);
        sqlite3_stmt *running =
            SQL(database,
                "SELECT 1 FROM attempts WHERE run = ? AND deadline_ms > (SELECT now_ms FROM clock) LIMIT 1",
                SQL_INTEGER(id));
        if (!database_integer(database, running, 0)) {
            sqlite3_reset(run);
            return id;
        }
    }
    return 0;
}

enum retention_outcome retention_step(struct database *database, const struct retention *retention,
                                      int64_t wall_ms) {
    int64_t run =
        database_integer(database, SQL(database, "SELECT id FROM runs WHERE job IS NULL LIMIT 1"), 0);
    if (run == 0 && retention->age_ns > 0)
        run = oldest_idle_run(database, wall_ms - retention->age_ns / NS_PER_MS);
    if (run == 0 && retention->size_bytes > 0 && database_used_bytes(database) > retention->size_bytes) {
        run = oldest_idle_run(
            database, database_integer(database, SQL(database, "SELECT max(received_ms) FROM runs"), 0));
        if (run == 0)
            return RETENTION_STUCK;
    }
    if (run == 0)
        return RETENTION_DONE;
    database_change(database, SQL(database, "UPDATE runs SET job = NULL WHERE id = ?", SQL_INTEGER(run)));
    take_apart(database, run);
    return RETENTION_MORE;
}
