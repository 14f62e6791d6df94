#include "sink/store/write.h"

#include "core/base/text.h"
#include "core/model/thinning.h"
#include "sink/store/pack.h"

/* An attempt's history is swept when its position enters a new step of this length. Attempts are out of step
 * with one another, so that the workers of a job are not all swept in one commit. */
#define SWEEP_STEP_MS 120000
#define SWEEP_STAGGER_MS 7919

int64_t store_advance_clock(struct database *database, int64_t by_ms) {
    database_change(database, SQL(database, "UPDATE clock SET now_ms = now_ms + ?, commits = commits + 1",
                                  SQL_INTEGER(by_ms)));
    return database_integer(database, SQL(database, "SELECT now_ms FROM clock"), 0);
}

int64_t store_last_deadline_ms(struct database *database) {
    return database_integer(database, SQL(database, "SELECT max(deadline_ms) FROM attempts"), 0);
}

static int64_t ensure_run(struct database *database, const struct report *report) {
    sqlite3_stmt *find = SQL(database, "SELECT id FROM runs WHERE job = ? AND run_id = ?",
                             SQL_TEXT(report->job), SQL_TEXT(report->run_id));
    return database_integer(database, find, 0)
               ?: database_integer(database,
                                   SQL(database, "INSERT INTO runs VALUES (NULL, ?, ?, 0, 0, 0) RETURNING id",
                                       SQL_TEXT(report->job), SQL_TEXT(report->run_id)),
                                   0);
}

static int64_t ensure_layout(struct database *database, int64_t run, const struct measures *measures) {
    CLEANUP(buffer_done) struct buffer packed = {0};
    pack_layout(measures, &packed);
    uint64_t hash = text_hash(TEXT_HASH_SEED, packed.data, packed.length);
    sqlite3_stmt *find = SQL(database, "SELECT id FROM layouts WHERE run = ? AND hash = ? AND packed = ?",
                             SQL_INTEGER(run), SQL_INTEGER(hash), SQL_BLOB(packed));
    return database_integer(database, find, 0)
               ?: database_integer(database,
                                   SQL(database, "INSERT INTO layouts VALUES (NULL, ?, ?, ?) RETURNING id",
                                       SQL_INTEGER(run), SQL_INTEGER(hash), SQL_BLOB(packed)),
                                   0);
}

/* What the store has of an attempt. `number` is 0 if it has nothing. */
struct known {
    int64_t number, seq, position_ms, layout;
};

static struct known find_attempt(struct database *database, int64_t run, const struct report *report) {
    struct known known = {.seq = -1, .position_ms = THINNING_FIRST};
    sqlite3_stmt *row = SQL(database,
                            "SELECT number, seq, position_ms, layout FROM attempts"
                            " WHERE run = ? AND worker = ? AND attempt = ?",
                            SQL_INTEGER(run), SQL_TEXT(report->worker), SQL_TEXT(report->attempt));
    while (database_step(database, row))
        known = (struct known){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                               sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
    return known;
}

/* Returns the new attempt's number. */
static int64_t count_attempt(struct database *database, int64_t run, const struct report *report) {
    database_change(database, SQL(database,
                                  "UPDATE runs SET attempts = attempts + 1,"
                                  " last_started_ms = max(last_started_ms, ?) WHERE id = ?",
                                  SQL_INTEGER(report->started_ms), SQL_INTEGER(run)));
    return database_integer(database,
                            SQL(database, "SELECT attempts FROM runs WHERE id = ?", SQL_INTEGER(run)), 0);
}

static bool sweep_is_due(const struct known *known, int64_t position_ms) {
    int64_t offset_ms = known->number * SWEEP_STAGGER_MS;
    return saturating_add(known->position_ms, offset_ms) / SWEEP_STEP_MS !=
           saturating_add(position_ms, offset_ms) / SWEEP_STEP_MS;
}

static void sweep(struct database *database, int64_t run, int64_t number, int64_t position_ms) {
    if (database_change(database,
                        SQL(database, "DELETE FROM history WHERE run = ? AND number = ? AND expiry_ms < ?",
                            SQL_INTEGER(run), SQL_INTEGER(number), SQL_INTEGER(position_ms))) > 0)
        database_change(database,
                        SQL(database,
                            "DELETE FROM layout_uses WHERE run = ?1 AND number = ?2 AND layout NOT IN"
                            " (SELECT layout FROM history WHERE run = ?1 AND number = ?2)",
                            SQL_INTEGER(run), SQL_INTEGER(number)));
}

bool store_put(struct database *database, const struct report *report, int64_t deadline_ms, int64_t wall_ms) {
    int64_t run = ensure_run(database, report);
    struct known known = find_attempt(database, run, report);
    if (report->seq <= known.seq)
        return false;

    bool running = report->state == REPORT_RUNNING, fresh = known.number == 0;
    if (fresh)
        known.number = count_attempt(database, run, report);
    database_change(database,
                    SQL(database, "UPDATE runs SET received_ms = ?1 WHERE id = ?2 AND received_ms != ?1",
                        SQL_INTEGER(wall_ms), SQL_INTEGER(run)));

    CLEANUP(buffer_done) struct buffer numbers = {0}, details = {0};
    pack_numbers(&report->measures, &numbers);
    pack_details(report, &details);
    int64_t layout = ensure_layout(database, run, &report->measures);
    int64_t position_ms = thinning_position_ms(report);
    const char *sql = fresh ? "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                            : "UPDATE attempts SET seq = ?5, position_ms = ?6, deadline_ms = ?7, within = ?8,"
                              " layout = ?9, numbers = ?10, details = ?11"
                              " WHERE run = ?1 AND worker = ?2 AND attempt = ?3";
    database_change(database,
                    SQL(database, sql, SQL_INTEGER(run), SQL_TEXT(report->worker), SQL_TEXT(report->attempt),
                        SQL_INTEGER(known.number), SQL_INTEGER(report->seq), SQL_INTEGER(position_ms),
                        SQL_INTEGER(running ? deadline_ms : 0), SQL_TEXT(report->within), SQL_INTEGER(layout),
                        SQL_BLOB(numbers), SQL_BLOB(details)));

    if (layout != known.layout)
        database_change(database, SQL(database, "INSERT OR IGNORE INTO layout_uses VALUES (?, ?, ?)",
                                      SQL_INTEGER(run), SQL_INTEGER(known.number), SQL_INTEGER(layout)));
    database_change(database, SQL(database, "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                                  SQL_INTEGER(run), SQL_INTEGER(known.number), SQL_INTEGER(report->seq),
                                  SQL_INTEGER(thinning_expiry_ms(known.position_ms, position_ms)),
                                  SQL_INTEGER(report->time_ms), SQL_INTEGER(position_ms), SQL_INTEGER(layout),
                                  SQL_BLOB(numbers)));
    if (!fresh && (!running || sweep_is_due(&known, position_ms)))
        sweep(database, run, known.number, position_ms);
    return true;
}
