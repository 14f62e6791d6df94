#include "sink/store/retention.h"

#include <assert.h>

#include "core/base/clock.h"
#include "sink/store/kept_totals.h"
#include "sink/store/record_upkeep.h"

#define ROWS_AT_ONCE 1000

/* In a store that is too large, the records of dropped runs keep one part in so many of the size. */
#define RECORD_SIZE_PARTS 20

/* What a record takes besides its two blobs: its names in the table and three indexes, and about this. */
#define RECORD_OVERHEAD_BYTES 200

/* Deletes some of the run's rows, and returns whether the run is gone. */
static bool take_apart(struct database *database, int64_t run) {
    static const struct {
        const char *is_large, *delete_some, *delete_all;
    } tables[] = {
#define TABLE(name, key) \
    {"SELECT 1 FROM " name " WHERE run = ?1 LIMIT 1 OFFSET ?2", \
     "DELETE FROM " name " WHERE run = ?1 AND (" key ") IN (SELECT " key " FROM " name \
     " WHERE run = ?1 LIMIT ?2)", \
     "DELETE FROM " name " WHERE run = ?1"}
        TABLE("history", "number, seq"),
        TABLE("attempts", "worker, attempt"),
        TABLE("layout_uses", "number, layout"),
#undef TABLE
    };
    kept_totals_delete(database, run);
    FOREACH (table, tables, ELEMENTSOF(tables)) {
        if (database_integer(
                database, SQL(database, table->is_large, SQL_INTEGER(run), SQL_INTEGER(ROWS_AT_ONCE)), 0)) {
            database_change(database,
                            SQL(database, "UPDATE runs SET job = NULL WHERE id = ?", SQL_INTEGER(run)));
            database_change(database,
                            SQL(database, table->delete_some, SQL_INTEGER(run), SQL_INTEGER(ROWS_AT_ONCE)));
            return false;
        }
        database_change(database, SQL(database, table->delete_all, SQL_INTEGER(run)));
    }
    database_change(database, SQL(database, "DELETE FROM runs WHERE id = ?", SQL_INTEGER(run)));
    return true;
}

static bool is_skipped(const struct retention_progress *progress, int64_t run) {
    FOREACH (skipped, progress->skipped.items, progress->skipped.count)
        if (*skipped == run)
            return true;
    return false;
}

/* Notes that only the run's records are left. */
static void note_dropped(struct database *database, const struct run *run) {
    database_change(database,
                    SQL(database, "DELETE FROM unrecorded_runs WHERE run = ?", SQL_INTEGER(run->id)));
    database_change(
        database,
        SQL(database,
            "INSERT INTO dropped_runs (run, received_ms, bytes_before, bytes) SELECT ?1, ?2,"
            " ifnull((SELECT bytes_before + bytes FROM dropped_runs ORDER BY id DESC LIMIT 1), 0),"
            " total(length(json) + length(packed) + 4 * (length(job) + length(run_id)) + ?3)"
            " FROM run_outlines INDEXED BY outlines_by_run JOIN run_records ON id = record WHERE run = ?1",
            SQL_INTEGER(run->id), SQL_INTEGER(run->received_ms), SQL_INTEGER(RECORD_OVERHEAD_BYTES)));
}

/* Returns false if the time ran out. */
static bool drop(struct record_writer *records, int64_t run, int64_t until_ns,
                 struct retention_progress *progress) {
    struct database *database = records->database;
    if (is_skipped(progress, run) || database_has_failed(database))
        return true;
    progress->run = run;
    CLEANUP(run_list_done) struct run_list whole = {0};
    if (runs_find_id(database, NULL, run, &whole) && !progress->failed)
        record_writer_catch_up(records, whole.items);
    bool gone = false;
    do
        gone = take_apart(database, run);
    while (!gone && clock_monotonic_ns() < until_ns);
    runs_note_removal(database, run);
    if (whole.count > 0)
        note_dropped(database, whole.items);
    if (!database_has_failed(database))
        progress->run = 0;
    return clock_monotonic_ns() < until_ns;
}

static bool is_too_large(struct database *database, const struct retention *retention) {
    return retention->size_bytes > 0 && database_used_bytes(database) > retention->size_bytes;
}

/* Drops the records of the runs that were dropped first. Returns false if the time ran out. */
static bool drop_records(struct database *database, const struct retention *retention, int64_t uptime_ms,
                         int64_t until_ns, struct retention_progress *progress) {
    int64_t expired_ms =
        retention->record_age_ns > 0 ? uptime_ms - retention->record_age_ns / NS_PER_MS : INT64_MIN;
    int64_t end_bytes = database_integer(
        database, SQL(database, "SELECT bytes_before + bytes FROM dropped_runs ORDER BY id DESC LIMIT 1"), 0);
    sqlite3_stmt *oldest =
        SQL(database, "SELECT id, run, received_ms, bytes_before FROM dropped_runs ORDER BY id");
    while (database_step(database, oldest)) {
        int64_t id = sqlite3_column_int64(oldest, 0), run = sqlite3_column_int64(oldest, 1);
        bool expired = sqlite3_column_int64(oldest, 2) < expired_ms;
        bool over_share =
            sqlite3_column_int64(oldest, 3) < end_bytes - retention->size_bytes / RECORD_SIZE_PARTS;
        if (!expired && !(over_share && is_too_large(database, retention)))
            break;
        progress->run = run;
        if (!is_skipped(progress, run))
            database_change(database,
                            SQL(database, "DELETE FROM run_outlines WHERE run = ?", SQL_INTEGER(run)));
        database_change(database, SQL(database, "DELETE FROM dropped_runs WHERE id = ?", SQL_INTEGER(id)));
        if (!database_has_failed(database))
            progress->run = 0;
        if (clock_monotonic_ns() >= until_ns)
            return false;
    }
    return true;
}

/* SQLite lets a SELECT go on while the rows that it has already given are deleted. */
enum retention_outcome retention_step(struct database *database, const struct retention *retention,
                                      int64_t uptime_ms, int64_t until_ns,
                                      struct retention_progress *progress) {
    assert(database && retention && progress);
    progress->run = 0;
    if (!drop_records(database, retention, uptime_ms, until_ns, progress))
        return RETENTION_MORE;
    CLEANUP(record_writer_finish) struct record_writer records = {database};
    sqlite3_stmt *begun = SQL(database, "SELECT id FROM runs WHERE job IS NULL");
    while (database_step(database, begun))
        if (!drop(&records, sqlite3_column_int64(begun, 0), until_ns, progress))
            return RETENTION_MORE;

    int64_t expired_ms = retention->age_ns > 0 ? uptime_ms - retention->age_ns / NS_PER_MS : INT64_MIN;
    int64_t newest_ms = database_integer(database, SQL(database, "SELECT max(received_ms) FROM runs"), 0);
    /* SQLite stops an AND early only where it is a condition. */
    sqlite3_stmt *oldest = SQL(database, "SELECT id, received_ms, CASE WHEN " RUN_IS_RUNNING " THEN 1 END"
                                         " FROM runs INDEXED BY runs_by_age ORDER BY received_ms, id");
    for (bool too_large = false; database_step(database, oldest);) {
        int64_t run = sqlite3_column_int64(oldest, 0), received_ms = sqlite3_column_int64(oldest, 1);
        bool running = sqlite3_column_int(oldest, 2), expired = received_ms < expired_ms;
        too_large = !expired && (too_large || is_too_large(database, retention));
        if (!expired && (!too_large || received_ms == newest_ms))
            break;
        if (running)
            continue;
        if (!drop(&records, run, until_ns, progress))
            return RETENTION_MORE;
        /* Old records that are over their share go before any further run does. */
        if (too_large && !drop_records(database, retention, uptime_ms, until_ns, progress))
            return RETENTION_MORE;
        too_large = false;
    }
    return is_too_large(database, retention) ? RETENTION_STUCK : RETENTION_DONE;
}
