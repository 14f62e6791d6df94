#include "sink/store/write.h"

#include "core/model/thinning.h"
#include "sink/store/layouts.h"
#include "sink/store/runs.h"

/* An attempt's history is swept when its position enters a new step of this length. Attempts are out of step
 * with one another, so that the workers of a job are not all swept in one commit. */
#define SWEEP_STEP_MS 120000
#define SWEEP_STAGGER_MS 7919

/* A start this little ahead of the sink's clock is not taken to lie in the future. */
#define SKEW_MS 1000

static int64_t ensure_run(struct database *database, const struct report *report) {
    sqlite3_stmt *find = SQL(database, "SELECT id FROM runs WHERE job = ? AND run_id = ?",
                             SQL_TEXT(report->job), SQL_TEXT(report->run_id));
    return database_integer(database, find, 0)
               ?: database_insert(database,
                                  SQL(database,
                                      "INSERT INTO runs (job, run_id, attempts, last_started_ms, received_ms)"
                                      " VALUES (?, ?, 0, ?, -1)",
                                      SQL_TEXT(report->job), SQL_TEXT(report->run_id),
                                      SQL_INTEGER(report->started_ms)));
}

/* What the store has of an attempt. */
struct known {
    bool present, damaged;
    int64_t number, seq, position_ms, layout;
};

/* Nothing in a damaged row can be believed, but the last point of its history was written with it. */
static void recall_from_history(struct database *database, int64_t run, uint64_t seed, struct known *known) {
    *known = (struct known){true, true, known->number, .seq = -1, .position_ms = THINNING_FIRST};
    sqlite3_stmt *statement = SQL(
        database, "SELECT " HISTORY_COLUMNS " FROM history WHERE run = ? AND number = ? ORDER BY seq DESC",
        SQL_INTEGER(run), SQL_INTEGER(known->number));
    for (struct history_row row; known->seq < 0 && database_step(database, statement);) {
        if (history_row_read(statement, seed, &row)) {
            known->seq = row.seq;
            known->position_ms = row.position_ms;
        }
    }
    sqlite3_reset(statement);
}

static struct known find_attempt(struct database *database, int64_t run, uint64_t run_seed,
                                 const struct report *report) {
    sqlite3_stmt *statement =
        SQL(database, "SELECT " ATTEMPT_COLUMNS " FROM attempts WHERE run = ? AND worker = ? AND attempt = ?",
            SQL_INTEGER(run), SQL_TEXT(report->worker), SQL_TEXT(report->attempt));
    if (!database_step(database, statement))
        return (struct known){.seq = -1, .position_ms = THINNING_FIRST};
    struct attempt_row row;
    bool sound = attempt_row_read(statement, run_seed, &row);
    struct known known = {true, !sound, row.number, row.seq, row.position_ms, row.layout};
    sqlite3_reset(statement);
    if (!sound)
        recall_from_history(database, run, row_seed(run_seed, report->worker, report->attempt), &known);
    else if (report->seq == known.seq)
        known.damaged = !layouts_read(database, known.layout, &(struct packed){0});
    return known;
}

/* Returns the new attempt's number. A job's latest run is the one with the highest `last_started_ms`. A start
 * that lies in the future, by either clock's fault, says nothing about the order, so such a run is put
 * behind each attempt that arrives after it. */
static int64_t count_attempt(struct database *database, int64_t run, const struct report *report,
                             int64_t wall_ms) {
    database_change(database, SQL(database,
                                  "UPDATE runs SET last_started_ms = min(?1 - 1, ?2)"
                                  " WHERE job = ?3 AND last_started_ms > ?2 AND id != ?4",
                                  SQL_INTEGER(report->started_ms), SQL_INTEGER(wall_ms + SKEW_MS),
                                  SQL_TEXT(report->job), SQL_INTEGER(run)));
    database_change(
        database, SQL(database, "UPDATE runs SET last_started_ms = ?1 WHERE id = ?2 AND last_started_ms < ?1",
                      SQL_INTEGER(report->started_ms), SQL_INTEGER(run)));
    database_change(database,
                    SQL(database, "UPDATE runs SET attempts = attempts + 1 WHERE id = ?", SQL_INTEGER(run)));
    runs_note_start(database, report->job);
    return database_integer(database,
                            SQL(database, "SELECT attempts FROM runs WHERE id = ?", SQL_INTEGER(run)), 0);
}

static void date_run(struct database *database, int64_t run, int64_t uptime_ms, int64_t deadline_ms) {
    database_change(database, SQL(database,
                                  "UPDATE runs SET received_ms = ?1, deadline_ms = max(deadline_ms, ?2)"
                                  " WHERE id = ?3 AND (received_ms != ?1 OR deadline_ms < ?2)",
                                  SQL_INTEGER(uptime_ms), SQL_INTEGER(deadline_ms), SQL_INTEGER(run)));
}

static void put_attempt(struct database *database, int64_t run, uint64_t run_seed,
                        const struct attempt_row *row, bool present) {
    const char *sql = present
                          ? "UPDATE attempts SET seq = ?5, position_ms = ?6, deadline_ms = ?7, within = ?8,"
                            " layout = ?9, numbers = ?10, details = ?11, checksum = ?12"
                            " WHERE run = ?1 AND worker = ?2 AND attempt = ?3"
                          : "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    database_change(database,
                    SQL(database, sql, SQL_INTEGER(run), SQL_TEXT(row->worker), SQL_TEXT(row->attempt),
                        SQL_INTEGER(row->number), SQL_INTEGER(row->seq), SQL_INTEGER(row->position_ms),
                        SQL_INTEGER(row->deadline_ms), SQL_TEXT(row->within), SQL_INTEGER(row->layout),
                        SQL_PACKED(row->numbers), SQL_PACKED(row->details),
                        SQL_INTEGER(attempt_row_checksum(run_seed, row))));
}

/* A repeat that heals a report finds its point there already, and leaves that point's expiry as it is. */
static void put_point(struct database *database, int64_t run, uint64_t seed, const struct known *known,
                      const struct history_row *row) {
    if (row->layout != known->layout)
        database_change(database,
                        SQL(database, "INSERT OR IGNORE INTO layout_uses VALUES (?, ?, ?)", SQL_INTEGER(run),
                            SQL_INTEGER(known->number), SQL_INTEGER(row->layout)));
    database_change(database,
                    SQL(database,
                        "INSERT INTO history VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"
                        " ON CONFLICT (run, number, seq) DO UPDATE"
                        " SET time_ms = ?5, position_ms = ?6, layout = ?7, numbers = ?8, checksum = ?9",
                        SQL_INTEGER(run), SQL_INTEGER(known->number), SQL_INTEGER(row->seq),
                        SQL_INTEGER(thinning_expiry_ms(known->position_ms, row->position_ms)),
                        SQL_INTEGER(row->time_ms), SQL_INTEGER(row->position_ms), SQL_INTEGER(row->layout),
                        SQL_PACKED(row->numbers), SQL_INTEGER(history_row_checksum(seed, row))));
}

static bool sweep_is_due(const struct known *known, int64_t position_ms) {
    int64_t offset_ms = known->number % SWEEP_STEP_MS * SWEEP_STAGGER_MS;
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

static struct packed view_of(const struct buffer *buffer) {
    const uint8_t *bytes = (const uint8_t *)(buffer->data ?: "");
    return (struct packed){bytes, bytes + buffer->length};
}

bool store_put(struct database *database, const struct report *report, const struct arrival *arrival) {
    int64_t run = ensure_run(database, report);
    uint64_t run_seed = row_run_seed(report->job, report->run_id);
    struct known known = find_attempt(database, run, run_seed, report);
    if (report->seq < known.seq || (report->seq == known.seq && !known.damaged))
        return false;
    if (!known.present)
        known.number = count_attempt(database, run, report, arrival->wall_ms);

    CLEANUP(buffer_done) struct buffer layout = {0}, numbers = {0}, details = {0};
    pack_layout(&report->measures, &layout);
    pack_numbers(&report->measures, &numbers);
    pack_details(report, &details);
    bool running = report->state == REPORT_RUNNING;
    struct attempt_row row = {
        .worker = report->worker,
        .attempt = report->attempt,
        .within = report->within,
        .number = known.number,
        .seq = report->seq,
        .position_ms = thinning_position_ms(report),
        .deadline_ms = running ? arrival->deadline_ms : 0,
        .layout = layouts_ensure(database, run, view_of(&layout)),
        .numbers = view_of(&numbers),
        .details = view_of(&details),
    };
    date_run(database, run, arrival->uptime_ms, row.deadline_ms);
    put_attempt(database, run, run_seed, &row, known.present);
    put_point(database, run, row_seed(run_seed, row.worker, row.attempt), &known,
              &(struct history_row){row.seq, report->time_ms, row.position_ms, row.layout, row.numbers});
    if (known.present && (!running || sweep_is_due(&known, row.position_ms)))
        sweep(database, run, known.number, row.position_ms);
    return true;
}
