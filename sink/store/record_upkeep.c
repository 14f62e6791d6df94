#include "sink/store/record_upkeep.h"

#include <assert.h>

#include "core/base/clock.h"
#include "sink/store/clocks.h"
#include "sink/store/parts.h"

/* A transaction reads this many attempts to record a run, and two more for each that it has ended. So a large
 * run is not read again for each of its workers. */
#define SMALL_RUN_ATTEMPTS 32

/* Upkeep looks at a run this long after a change. */
#define LOOK_AFTER_MS 5000

void record_writer_note(struct record_writer *writer, int64_t run, int64_t started_ms, int64_t number,
                        bool ended) {
    assert(writer);
    struct database *database = writer->database;
    struct unrecorded rest = {INT64_MAX, INT64_MAX};
    if (!records_find_unrecorded(database, run, &rest) || started_ms < rest.from_ms) {
        struct unrecorded withdrawn = records_withdraw(database, run, started_ms);
        rest = (struct unrecorded){withdrawn.from_ms, MIN(rest.first_number, withdrawn.first_number)};
    }
    database_change(database,
                    SQL(database,
                        "INSERT INTO unrecorded_runs VALUES (?1, ?2, ?3, ?4, 1) ON CONFLICT DO UPDATE"
                        " SET from_ms = ?2, first_number = ?3, due_ms = min(due_ms, ?4), changed = 1",
                        SQL_INTEGER(run), SQL_INTEGER(rest.from_ms),
                        SQL_INTEGER(MIN(rest.first_number, number)),
                        SQL_INTEGER(writer->clock_ms + LOOK_AFTER_MS)));
    if (ended && (writer->count == 0 || writer->items[writer->count - 1].run != run))
        APPEND(writer, (struct ended_run){run});
    if (ended)
        writer->items[writer->count - 1].attempts++;
}

static void look_again_when_lost(const struct record_writer *writer, int64_t run) {
    database_change(writer->database,
                    SQL(writer->database,
                        "UPDATE unrecorded_runs SET changed = 0,"
                        " due_ms = max(?2 + 1, (SELECT deadline_ms FROM runs WHERE id = ?1)) WHERE run = ?1",
                        SQL_INTEGER(run), SQL_INTEGER(writer->clock_ms)));
}

static void forget(struct database *database, int64_t run) {
    database_change(database, SQL(database, "DELETE FROM unrecorded_runs WHERE run = ?", SQL_INTEGER(run)));
}

/* Only the last part can be running, since nothing is cut from a running part. */
static void record_parts(struct record_writer *writer, const struct run *run, const struct unrecorded *rest) {
    static const struct text_list every_key;
    struct database *database = writer->database;
    writer->scan = writer->scan ?: scan_new(database, &every_key, SCAN_STREAM);
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    CLEANUP(text_list_done) struct text_list array_ids = {0};
    parts_list_unrecorded(writer->scan, run, rest, &parts, &array_ids);
    FOREACH (part, parts.items, parts.count) {
        if (part->running) {
            database_change(database,
                            SQL(database,
                                "UPDATE unrecorded_runs SET from_ms = ?, first_number = ? WHERE run = ?",
                                SQL_INTEGER(part == parts.items ? rest->from_ms : part->started_ms),
                                SQL_INTEGER(part->first_number), SQL_INTEGER(run->id)));
            look_again_when_lost(writer, run->id);
            return;
        }
        CLEANUP(run_record_done)
        struct run_record record = parts_sum(writer->scan, run, part, array_ids.items[part - parts.items]);
        records_save(database, run->id, part, &record);
    }
    forget(database, run->id);
}

void record_writer_catch_up(struct record_writer *writer, const struct run *run) {
    assert(writer && run);
    struct unrecorded rest;
    if (records_find_unrecorded(writer->database, run->id, &rest))
        record_parts(writer, run, &rest);
}

static int compare_runs(const void *left, const void *right) {
    const struct ended_run *a = left, *b = right;
    return (a->run > b->run) - (a->run < b->run);
}

static void record_if_small(struct record_writer *writer, const struct ended_run *ended) {
    CLEANUP(run_list_done) struct run_list runs = {0};
    struct unrecorded rest;
    struct database *database = writer->database;
    if (!records_find_unrecorded(database, ended->run, &rest) ||
        !runs_find_id(database, NULL, ended->run, &runs))
        return;
    if (runs.items->attempts - MAX(rest.first_number, 0) < SMALL_RUN_ATTEMPTS + 2 * ended->attempts)
        record_parts(writer, runs.items, &rest);
}

void record_writer_finish(struct record_writer *writer) {
    assert(writer);
    if (writer->count > 0)
        qsort(writer->items, writer->count, sizeof(*writer->items), compare_runs);
    FOREACH (ended, writer->items, writer->count) {
        if (ended + 1 < ended_end && ended[1].run == ended->run)
            ended[1].attempts += ended->attempts;
        else
            record_if_small(writer, ended);
    }
    free(writer->items);
    scan_freep(&writer->scan);
}

/* A running run has nothing to record, unless it has no id and a new attempt has cut a part from it. */
static void keep_up(struct record_writer *writer, int64_t id, bool changed) {
    struct database *database = writer->database;
    CLEANUP(run_list_done) struct run_list runs = {0};
    if (!runs_find_id(database, NULL, id, &runs))
        forget(database, id);
    else if ((*runs.items->run_id || !changed) &&
             database_integer(
                 database,
                 SQL(database, "SELECT 1 FROM runs WHERE id = ? AND " RUN_IS_RUNNING, SQL_INTEGER(id)), 0))
        look_again_when_lost(writer, id);
    else
        record_writer_catch_up(writer, runs.items);
}

int64_t record_upkeep_step(struct database *database, int64_t until_ns) {
    assert(database);
    CLEANUP(record_writer_finish) struct record_writer writer = {database, store_listening_ms(database)};
    int64_t last = 0;
    do {
        sqlite3_stmt *due = SQL(
            database, "SELECT run, changed FROM unrecorded_runs WHERE due_ms <= ? ORDER BY due_ms LIMIT 1",
            SQL_INTEGER(writer.clock_ms));
        if (!database_step(database, due))
            break;
        last = sqlite3_column_int64(due, 0);
        bool changed = sqlite3_column_int(due, 1);
        sqlite3_reset(due);
        keep_up(&writer, last, changed);
    } while (clock_monotonic_ns() < until_ns && (!writer.scan || scan_damage(writer.scan)->count == 0));
    return last;
}

int64_t record_upkeep_next_due_ms(struct database *database) {
    assert(database);
    return database_integer(
        database,
        SQL(database, "SELECT min(due_ms) FROM unrecorded_runs WHERE due_ms < ?", SQL_INTEGER(INT64_MAX)), 0);
}

void record_upkeep_give_up(struct database *database, int64_t run) {
    assert(database);
    database_change(database, SQL(database, "UPDATE unrecorded_runs SET due_ms = ? WHERE run = ?",
                                  SQL_INTEGER(INT64_MAX), SQL_INTEGER(run)));
}
