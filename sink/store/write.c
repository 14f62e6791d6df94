#include "sink/store/write.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/model/thinning.h"
#include "sink/store/record_upkeep.h"
#include "sink/store/samples.h"
#include "sink/store/sweep.h"
#include "sink/store/totals_writer.h"

/* An attempt's history is swept when its position enters a new step of this length. Attempts are out of step
 * with one another, so that the workers of a job are not all swept in one commit. */
#define SWEEP_STEP_MS 120000
#define SWEEP_STAGGER_MS 7919

/* A start this little ahead of the sink's clock is not taken to lie in the future. */
#define SKEW_MS 1000

struct store_writer {
    struct database *database;
    int64_t uptime_ms, wall_ms;
    struct layout_cache layouts;
    struct totals_writer totals;
    struct record_writer records;

    /* The run of the last report, which the next one mostly shares. */
    struct written_run {
        char *job, *run_id;
        int64_t id, attempts;
        uint64_t seed;
        int64_t deadline_ms; /* the latest that this transaction has dated it with, or -1 */
    } run;

    /* These are used again for each report. */
    struct buffer layout, numbers, details, point, old_numbers, old_details, old_within;
};

struct store_writer *store_writer_new(struct database *database, const struct store_clocks *clocks,
                                      int64_t wall_ms) {
    assert(database && clocks);
    struct store_writer *writer = NEW(struct store_writer);
    *writer = (struct store_writer){database,
                                    clocks->uptime_ms,
                                    wall_ms,
                                    {database},
                                    {database, &writer->layouts, clocks->listening_ms},
                                    {database, clocks->listening_ms}};
    store_clocks_save(database, clocks);
    return writer;
}

bool store_writer_finish(struct store_writer *writer) {
    assert(writer);
    totals_writer_finish(&writer->totals);
    record_writer_finish(&writer->records);
    bool withdrew = writer->totals.withdrew;
    layout_cache_clear(&writer->layouts);
    struct buffer *buffers[] = {&writer->layout,    &writer->numbers,     &writer->details,
                                &writer->point,     &writer->old_numbers, &writer->old_details,
                                &writer->old_within};
    FOREACH (buffer, buffers, ELEMENTSOF(buffers))
        buffer_done(*buffer);
    free(writer->run.job);
    free(writer->run.run_id);
    free(writer);
    return withdrew;
}

static void ensure_run(struct database *database, const struct report *report, struct written_run *run) {
    if (text_equal(run->job, report->job) && text_equal(run->run_id, report->run_id))
        return;
    xreplace(&run->job, report->job);
    xreplace(&run->run_id, report->run_id);
    run->seed = row_run_seed(run->job, run->run_id);
    run->deadline_ms = -1;
    sqlite3_stmt *row = SQL(database, "SELECT id, attempts FROM runs WHERE job = ? AND run_id = ?",
                            SQL_TEXT(report->job), SQL_TEXT(report->run_id));
    if (database_step(database, row)) {
        run->id = sqlite3_column_int64(row, 0);
        run->attempts = sqlite3_column_int64(row, 1);
        sqlite3_reset(row);
        return;
    }
    run->attempts = 0;
    run->id = database_insert(
        database, SQL(database,
                      "INSERT INTO runs (job, run_id, attempts, last_started_ms, received_ms)"
                      " VALUES (?, ?, 0, ?, -1)",
                      SQL_TEXT(report->job), SQL_TEXT(report->run_id), SQL_INTEGER(report->started_ms)));
}

/* What the store has of an attempt. */
struct known {
    bool present, damaged;
    int64_t number, seq, position_ms, layout;
    struct attempt_row row; /* if it is present and sound */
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

static struct packed copy_packed(struct packed packed, struct buffer *into) {
    buffer_truncate(into, 0);
    buffer_append(into, packed.at, (size_t)(packed.end - packed.at));
    return packed_of(into);
}

static struct known find_attempt(struct store_writer *writer, const struct report *report) {
    struct database *database = writer->database;
    sqlite3_stmt *statement =
        SQL(database, "SELECT " ATTEMPT_COLUMNS " FROM attempts WHERE run = ? AND worker = ? AND attempt = ?",
            SQL_INTEGER(writer->run.id), SQL_TEXT(report->worker), SQL_TEXT(report->attempt));
    if (!database_step(database, statement))
        return (struct known){.seq = -1, .position_ms = THINNING_FIRST};
    struct attempt_row row;
    bool sound = attempt_row_read(statement, writer->run.seed, &row);
    row.worker = report->worker;
    row.attempt = report->attempt;
    row.numbers = copy_packed(row.numbers, &writer->old_numbers);
    row.details = copy_packed(row.details, &writer->old_details);
    if (row.within) {
        buffer_truncate(&writer->old_within, 0);
        buffer_puts(&writer->old_within, row.within);
        row.within = writer->old_within.data;
    }
    struct known known = {true, !sound, row.number, row.seq, row.position_ms, row.layout, row};
    sqlite3_reset(statement);
    if (!sound)
        recall_from_history(database, writer->run.id, row_seed(writer->run.seed, row.worker, row.attempt),
                            &known);
    else if (report->seq == known.seq)
        known.damaged = !layout_cache_read(&writer->layouts, known.layout, &(struct packed){0});
    return known;
}

/* A job's latest run is the one with the highest `last_started_ms`. A start that lies in the future, by
 * either clock's fault, says nothing about the order, so such a run is put behind each attempt that arrives
 * after it. */
static void demote_future_runs(struct store_writer *writer, const struct report *report) {
    struct database *database = writer->database;
    int64_t present_ms = writer->wall_ms + SKEW_MS, rank_ms = MIN(report->started_ms - 1, present_ms);
    if (!database_change(
            database,
            SQL(database,
                "UPDATE runs SET last_started_ms = ? WHERE job = ? AND last_started_ms > ? AND id != ?",
                SQL_INTEGER(rank_ms), SQL_TEXT(report->job), SQL_INTEGER(present_ms),
                SQL_INTEGER(writer->run.id))))
        return;
    sqlite3_stmt *demoted = SQL(database, "SELECT id FROM runs WHERE job = ? AND last_started_ms = ?",
                                SQL_TEXT(report->job), SQL_INTEGER(rank_ms));
    while (database_step(database, demoted))
        record_writer_note(&writer->records, sqlite3_column_int64(demoted, 0), rank_ms, INT64_MAX, true);
}

/* Returns the new attempt's number. */
static int64_t count_attempt(struct database *database, int64_t run, const struct report *report) {
    database_change(
        database, SQL(database, "UPDATE runs SET last_started_ms = ?1 WHERE id = ?2 AND last_started_ms < ?1",
                      SQL_INTEGER(report->started_ms), SQL_INTEGER(run)));
    database_change(database,
                    SQL(database, "UPDATE runs SET attempts = attempts + 1 WHERE id = ?", SQL_INTEGER(run)));
    runs_note_start(database, report->job);
    return database_integer(database,
                            SQL(database, "SELECT attempts FROM runs WHERE id = ?", SQL_INTEGER(run)), 0);
}

static void date_run(struct store_writer *writer, int64_t deadline_ms) {
    if (deadline_ms <= writer->run.deadline_ms)
        return;
    writer->run.deadline_ms = deadline_ms;
    database_change(writer->database,
                    SQL(writer->database,
                        "UPDATE runs SET received_ms = ?1, deadline_ms = max(deadline_ms, ?2)"
                        " WHERE id = ?3 AND (received_ms != ?1 OR deadline_ms < ?2)",
                        SQL_INTEGER(writer->uptime_ms), SQL_INTEGER(deadline_ms),
                        SQL_INTEGER(writer->run.id)));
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

static struct attempt_row make_row(struct store_writer *writer, const struct report *report, int64_t number,
                                   int64_t deadline_ms) {
    buffer_truncate(&writer->layout, 0);
    buffer_truncate(&writer->numbers, 0);
    buffer_truncate(&writer->details, 0);
    pack_layout(&report->measures, &writer->layout);
    pack_numbers(&report->measures, &writer->numbers);
    pack_details(report, &writer->details);
    return (struct attempt_row){
        .worker = report->worker,
        .attempt = report->attempt,
        .within = report->within,
        .number = number,
        .seq = report->seq,
        .position_ms = thinning_position_ms(report),
        .deadline_ms = report->state == REPORT_RUNNING ? deadline_ms : 0,
        .layout = layout_cache_ensure(&writer->layouts, writer->run.id, packed_of(&writer->layout)),
        .numbers = packed_of(&writer->numbers),
        .details = packed_of(&writer->details),
    };
}

/* The numbers of the row that was made last, and the samples. */
static struct packed make_point(struct store_writer *writer, const struct report *report) {
    copy_packed(packed_of(&writer->numbers), &writer->point);
    pack_samples(moment_of(report), &writer->point);
    return packed_of(&writer->point);
}

/* While an attempt runs, its run has no record to withdraw. */
static void withdraw_record(struct store_writer *writer, const struct known *known,
                            const struct report *report) {
    bool ended = report->state != REPORT_RUNNING, sound = known->present && !known->damaged;
    if (sound && !ended && known->row.deadline_ms > writer->records.clock_ms)
        return;
    struct report before = {.started_ms = known->damaged ? 0 : INT64_MAX};
    if (sound)
        unpack_head(&(struct packed){known->row.details.at, known->row.details.end}, &before);
    record_writer_note(&writer->records, writer->run.id, MIN(report->started_ms, before.started_ms),
                       known->number, ended);
}

bool store_put(struct store_writer *writer, const struct report *report, int64_t deadline_ms) {
    assert(writer && report);
    struct database *database = writer->database;
    struct written_run *run = &writer->run;
    ensure_run(database, report, run);
    struct known known = find_attempt(writer, report);
    if (report->seq < known.seq || (report->seq == known.seq && !known.damaged))
        return false;
    if (!known.present) {
        demote_future_runs(writer, report);
        known.number = run->attempts = count_attempt(database, run->id, report);
    }
    withdraw_record(writer, &known, report);

    struct attempt_row row = make_row(writer, report, known.number, deadline_ms);
    date_run(writer, row.deadline_ms);
    put_attempt(database, run->id, run->seed, &row, known.present);
    uint64_t seed = row_seed(run->seed, row.worker, row.attempt);
    struct packed point = make_point(writer, report);
    put_point(database, run->id, seed, &known,
              &(struct history_row){row.seq, report->time_ms, row.position_ms, row.layout, point});
    totals_writer_note(&writer->totals,
                       &(struct attempt_change){run->id, run->attempts, run->seed, report, &row,
                                                known.present ? &known.row : NULL, known.damaged});
    bool due = known.present && (report->state != REPORT_RUNNING || sweep_is_due(&known, row.position_ms));
    if (due)
        sweep_history(&writer->layouts,
                      &(struct swept_attempt){run->id, known.number, seed, row.position_ms});
    return true;
}
