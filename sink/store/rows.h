/* The rows of `attempts` and `history`, and their checksums. SQLite checks the structure of its file, but not
 * the bytes within a row.
 *
 * A checksum covers the names of the run and the attempt too, so a row is never believed under a wrong name.
 * Rows that a sink of store version 1 or 2 wrote have NULL for one, and are taken as they are. The way that
 * checksums are computed is part of the store's version. */
#pragma once

#include "sink/store/database.h"
#include "sink/store/pack.h"

/* Text and bytes are borrowed: from a statement until its next step, or from the writer. */
struct attempt_row {
    const char *worker, *attempt, *within;
    int64_t number, seq, position_ms, deadline_ms, layout;
    struct packed numbers, details;
};

struct history_row {
    int64_t seq, time_ms, position_ms, layout;
    struct packed numbers;
};

/* What a SELECT must begin with for the functions below. */
#define ATTEMPT_COLUMNS \
    "worker, attempt, within, number, seq, position_ms, deadline_ms, layout, numbers, details, checksum"
#define ATTEMPT_COLUMN_COUNT 11
#define HISTORY_COLUMNS "seq, time_ms, position_ms, layout, numbers, checksum"

/* Where the checksums of one attempt's rows start: from the run's seed, then with the attempt's names. */
uint64_t row_seed(uint64_t seed, const char *first_name, const char *second_name);
uint64_t row_run_seed(const char *job, const char *run_id);

int64_t attempt_row_checksum(uint64_t run_seed, const struct attempt_row *row);
int64_t history_row_checksum(uint64_t attempt_seed, const struct history_row *row);

/* Each fills in *ret, and returns whether the row is sound. `worker` and `attempt` are never NULL. */
bool attempt_row_read(sqlite3_stmt *statement, uint64_t run_seed, struct attempt_row *ret);
bool history_row_read(sqlite3_stmt *statement, uint64_t attempt_seed, struct history_row *ret);

/* These add to a checksum, alike on every machine. */
uint64_t checksum_packed(uint64_t seed, struct packed packed);
uint64_t checksum_integers(uint64_t seed, const int64_t *integers, size_t count);

/* Is the column NULL, or that checksum? */
bool column_confirms(sqlite3_stmt *statement, int column, int64_t checksum);

struct packed column_packed(sqlite3_stmt *statement, int column);

#define SQL_PACKED(packed) ((struct sql_argument){SQLITE_BLOB, (packed).end - (packed).at, (packed).at})
