/* The tables of the store. A change is a new step, a new DATABASE_VERSION and a sample in tests/data/sink. */
#pragma once

/* "ptly", in the file's header. */
#define SCHEMA_APPLICATION_ID 0x70746c79

static const char schema_1_sql[] =
    /* One row. `now_ms` is the listening clock of clocks.h. */
    "CREATE TABLE clock (now_ms INTEGER NOT NULL, commits INTEGER NOT NULL);"
    "INSERT INTO clock VALUES (0, 0);"

    /* `job` is NULL while retention takes the run apart. `received_ms` dates its last report. */
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT, run_id TEXT NOT NULL,"
    " attempts INTEGER NOT NULL, last_started_ms INTEGER NOT NULL, received_ms INTEGER NOT NULL,"
    " UNIQUE (job, run_id));"
    "CREATE INDEX runs_by_age ON runs (received_ms);"

    /* The keys and notes of a report, which its peers and its later reports mostly share. See pack.h. */
    "CREATE TABLE layouts (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, hash INTEGER NOT NULL,"
    " packed BLOB NOT NULL);"
    "CREATE INDEX layouts_by_hash ON layouts (run, hash);"

    /* The latest report of each attempt. `number` counts a run's attempts as they arrive. A running one is
     * lost once the listening clock reaches `deadline_ms`, which is 0 for the others. */
    "CREATE TABLE attempts (run INTEGER NOT NULL, worker TEXT NOT NULL, attempt TEXT NOT NULL,"
    " number INTEGER NOT NULL, seq INTEGER NOT NULL, position_ms INTEGER NOT NULL,"
    " deadline_ms INTEGER NOT NULL, within TEXT, layout INTEGER NOT NULL, numbers BLOB NOT NULL,"
    " details BLOB NOT NULL, PRIMARY KEY (run, worker, attempt)) WITHOUT ROWID;"
    "CREATE INDEX attempts_by_id ON attempts (run, attempt);"
    "CREATE INDEX attempts_by_number ON attempts (run, number);"

    /* The numbers of earlier reports, until core/model/thinning.h lets them go. */
    "CREATE TABLE history (run INTEGER NOT NULL, number INTEGER NOT NULL, seq INTEGER NOT NULL,"
    " expiry_ms INTEGER NOT NULL, time_ms INTEGER NOT NULL, position_ms INTEGER NOT NULL,"
    " layout INTEGER NOT NULL, numbers BLOB NOT NULL, PRIMARY KEY (run, number, seq)) WITHOUT ROWID;";

/* The layouts in each attempt's history. A layout goes with its last use, so a worker whose keys keep
 * changing leaves none behind. */
static const char schema_2_sql[] =
    "CREATE TABLE layout_uses (run INTEGER NOT NULL, number INTEGER NOT NULL, layout INTEGER NOT NULL,"
    " PRIMARY KEY (run, number, layout)) WITHOUT ROWID;"
    "CREATE INDEX uses_by_layout ON layout_uses (layout);"
    "CREATE TRIGGER drop_unused_layout AFTER DELETE ON layout_uses"
    " WHEN NOT EXISTS (SELECT 1 FROM layout_uses WHERE layout = old.layout)"
    " BEGIN DELETE FROM layouts WHERE id = old.layout; END;"
    "INSERT OR IGNORE INTO layout_uses SELECT run, number, layout FROM history;"
    "DELETE FROM layouts WHERE id NOT IN (SELECT layout FROM layout_uses);";

/* Checksums, and what lets a request touch only the runs that it asks for. This step rewrites no report, so
 * that a large store is served again at once. */
static const char schema_3_sql[] =
    "ALTER TABLE attempts ADD COLUMN checksum INTEGER;"
    "ALTER TABLE history ADD COLUMN checksum INTEGER;"
    "ALTER TABLE clock ADD COLUMN checksum INTEGER;"

    /* Runs were dated by the wall clock, and from here on by the store's uptime. That goes on from the last
     * report or from now, whichever is earlier, so that one wrong clock makes no run older. */
    "ALTER TABLE clock ADD COLUMN uptime_ms INTEGER NOT NULL DEFAULT 0;"
    "UPDATE clock SET uptime_ms ="
    " min(ifnull((SELECT max(received_ms) FROM runs), 0), (strftime('%s', 'now') + 1) * 1000);"
    "UPDATE runs SET received_ms = (SELECT uptime_ms FROM clock)"
    " WHERE received_ms > (SELECT uptime_ms FROM clock);"

    /* No attempt of the run has a later deadline. */
    "ALTER TABLE runs ADD COLUMN deadline_ms INTEGER NOT NULL DEFAULT 0;"
    "UPDATE runs SET deadline_ms = (SELECT max(deadline_ms) FROM attempts WHERE run = runs.id)"
    " WHERE id IN (SELECT run FROM attempts WHERE deadline_ms > (SELECT now_ms FROM clock));"
    "CREATE INDEX runs_by_deadline ON runs (deadline_ms) WHERE deadline_ms > 0;"

    "CREATE INDEX runs_by_job ON runs (job);"
    "CREATE INDEX runs_by_start ON runs (job, last_started_ms, run_id);"

    /* Of each job, the run that is last in runs_by_start. */
    "CREATE TABLE latest_runs (run INTEGER PRIMARY KEY, job TEXT NOT NULL UNIQUE);"
    "INSERT INTO latest_runs SELECT (SELECT id FROM runs WHERE job = jobs.job"
    " ORDER BY last_started_ms DESC, run_id DESC LIMIT 1), job"
    " FROM (SELECT DISTINCT job FROM runs WHERE job IS NOT NULL) AS jobs;"

    /* See kept_totals.h. `packed` is empty while a run's totals are withdrawn. Once the listening clock
     * reaches `due_ms`, the writer sums such a run, or looks for the next deadline of another. */
    "CREATE TABLE run_summaries (run INTEGER PRIMARY KEY, due_ms INTEGER NOT NULL, packed BLOB NOT NULL,"
    " checksum INTEGER NOT NULL);"
    "CREATE INDEX summaries_by_due ON run_summaries (due_ms);"
    "CREATE TABLE run_sums (run INTEGER NOT NULL, layout INTEGER NOT NULL, state INTEGER NOT NULL,"
    " unsketched INTEGER NOT NULL, packed BLOB NOT NULL, checksum INTEGER NOT NULL,"
    " PRIMARY KEY (run, layout, state, unsketched));"
    "CREATE INDEX attempts_by_outer ON attempts (run, within) WHERE within NOT NULL;"
    "INSERT INTO run_summaries SELECT id, 0, x'', 0 FROM runs WHERE attempts >= 32 AND job NOT NULL;";

/* A report's details and a run's sums may now go on, with programs and steps (pack.h). The tables are those
 * of records.h. Upkeep makes the records of the runs that are there already. */
static const char schema_4_sql[] =
    "CREATE TABLE run_records (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, json BLOB NOT NULL);"

    /* `run` may be one that retention has dropped. Its id is never used again. */
    "CREATE TABLE run_outlines (rank_ms INTEGER NOT NULL, run_id TEXT NOT NULL, job TEXT NOT NULL,"
    " started_ms INTEGER NOT NULL, run INTEGER NOT NULL, array_id TEXT, record INTEGER NOT NULL,"
    " checksum INTEGER NOT NULL, packed BLOB NOT NULL, PRIMARY KEY (rank_ms, run_id, job, started_ms))"
    " WITHOUT ROWID;"
    "CREATE INDEX outlines_by_job ON run_outlines (job, rank_ms, run_id, started_ms);"
    "CREATE INDEX outlines_by_array ON run_outlines (job, array_id, rank_ms, run_id, started_ms)"
    " WHERE array_id NOT NULL;"
    "CREATE INDEX outlines_by_run ON run_outlines (run, started_ms);"
    "CREATE TRIGGER drop_record AFTER DELETE ON run_outlines"
    " BEGIN DELETE FROM run_records WHERE id = old.record; END;"

    /* Upkeep looks at the run once the listening clock reaches `due_ms`. */
    "CREATE TABLE unrecorded_runs (run INTEGER PRIMARY KEY, from_ms INTEGER NOT NULL,"
    " first_number INTEGER NOT NULL, due_ms INTEGER NOT NULL, changed INTEGER NOT NULL);"
    "CREATE INDEX unrecorded_by_due ON unrecorded_runs (due_ms);"
    "INSERT INTO unrecorded_runs SELECT id, 0, 0, 0, 1 FROM runs WHERE job NOT NULL;"

    /* The runs of which only the records are left, in the order in which they were dropped. The bytes of the
     * records are counted on from row to row, so the first and the last row give their sum. */
    "CREATE TABLE dropped_runs (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, received_ms INTEGER NOT NULL,"
    " bytes_before INTEGER NOT NULL, bytes INTEGER NOT NULL);";

/* See latest_outlines.h. A task of an array has no state or time in its columns, and nor has an outline from
 * before this step. */
static const char schema_5_sql[] =
    "ALTER TABLE run_outlines ADD COLUMN state INTEGER;"
    "ALTER TABLE run_outlines ADD COLUMN time_ms INTEGER;"

    "CREATE TABLE latest_outlines (job TEXT PRIMARY KEY, rank_ms INTEGER NOT NULL, run_id TEXT NOT NULL,"
    " started_ms INTEGER NOT NULL, state INTEGER, time_ms INTEGER) WITHOUT ROWID;"
    "CREATE INDEX latest_by_time ON latest_outlines (time_ms, rank_ms, run_id, job, state);"
    "INSERT OR IGNORE INTO latest_outlines SELECT job, rank_ms, run_id, started_ms, NULL, NULL"
    " FROM run_outlines ORDER BY rank_ms DESC, run_id DESC, job DESC, started_ms DESC;"

    "CREATE TRIGGER latest_after_insert AFTER INSERT ON run_outlines BEGIN"
    " DELETE FROM latest_outlines WHERE job = new.job"
    " AND (rank_ms, run_id, started_ms) < (new.rank_ms, new.run_id, new.started_ms);"
    " INSERT OR IGNORE INTO latest_outlines"
    " VALUES (new.job, new.rank_ms, new.run_id, new.started_ms, new.state, new.time_ms); END;"

    "CREATE TRIGGER latest_after_delete AFTER DELETE ON run_outlines"
    " WHEN old.rank_ms = (SELECT rank_ms FROM latest_outlines WHERE job = old.job) BEGIN"
    " DELETE FROM latest_outlines WHERE job = old.job;"
    " INSERT INTO latest_outlines SELECT job, rank_ms, run_id, started_ms, state, time_ms FROM run_outlines"
    " WHERE job = old.job ORDER BY rank_ms DESC, run_id DESC, started_ms DESC LIMIT 1; END;"

    "CREATE TABLE job_counts (state INTEGER PRIMARY KEY, jobs INTEGER NOT NULL);"
    "CREATE TRIGGER count_job AFTER INSERT ON latest_outlines WHEN new.state NOT NULL BEGIN"
    " INSERT INTO job_counts VALUES (new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1; END;"
    "CREATE TRIGGER uncount_job AFTER DELETE ON latest_outlines BEGIN"
    " UPDATE job_counts SET jobs = jobs - 1 WHERE state = old.state; END;";

/* Step N takes a store from version N to the next. An empty file has version 0. */
static const char *const schema_steps[] = {schema_1_sql, schema_2_sql, schema_3_sql, schema_4_sql,
                                           schema_5_sql};
