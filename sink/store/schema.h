/* The tables of the store. A change is a new step, a new DATABASE_VERSION and a sample in tests/data/sink. */
#pragma once

/* "ptly", in the file's header. */
#define SCHEMA_APPLICATION_ID 0x70746c79

static const char schema_1_sql[] =
    /* The sink's own clock. It moves only in a commit, so it stands while the sink is down or cannot write.
     * Each commit counts itself here too, so that even one of nothing but repeats ends in a sync. */
    "CREATE TABLE clock (now_ms INTEGER NOT NULL, commits INTEGER NOT NULL);"
    "INSERT INTO clock VALUES (0, 0);"

    /* `job` is NULL while retention takes the run apart. `received_ms` is the sink's wall clock. */
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT, run_id TEXT NOT NULL,"
    " attempts INTEGER NOT NULL, last_started_ms INTEGER NOT NULL, received_ms INTEGER NOT NULL,"
    " UNIQUE (job, run_id));"
    "CREATE INDEX runs_by_age ON runs (received_ms);"

    /* The keys and notes of a report, which its peers and its later reports mostly share. See pack.h. */
    "CREATE TABLE layouts (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, hash INTEGER NOT NULL,"
    " packed BLOB NOT NULL);"
    "CREATE INDEX layouts_by_hash ON layouts (run, hash);"

    /* The latest report of each attempt. `number` counts a run's attempts as they arrive. A running one is
     * lost once the sink's clock reaches `deadline_ms`, which is 0 for the others. */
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

/* Step N takes a store from version N to the next. An empty file has version 0. */
static const char *const schema_steps[] = {schema_1_sql, schema_2_sql};
