/* One connection to the store, for one thread.
 *
 * The first failure in a transaction sticks: later statements do nothing and yield no rows, and
 * database_end reports it. That matters when the disk is full, since SQLite then rolls back by itself, and
 * any later statement would be committed alone. */
#pragma once

#include <sqlite3.h>

#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/error.h"

#define DATABASE_FILE "sink.db"
#define DATABASE_VERSION 5

struct database;

/* Makes the directory and the store if they are missing. There is one writer a directory, and it opens first.
 * An older store is upgraded. A newer one is refused, and left as it was. */
int database_open_writer(const char *directory, struct database **ret, struct error *error);
int database_open_reader(const char *directory, struct database **ret, struct error *error);
void database_close(struct database *database);
DEFINE_CLEANUP(struct database *, database_close)

/* A reader sees one state of the store from begin to end. When a writer's end returns 0, what it wrote is on
 * disk; otherwise it has been rolled back. -EBADMSG means that SQLite found a part of its file corrupt. */
void database_begin(struct database *database);
int database_end(struct database *database, struct error *error);

bool database_has_failed(const struct database *database);

/* For a reader that can do without the row: if the failure is that SQLite found the file corrupt there, lets
 * the transaction go on, and returns true. */
bool database_forgive_corruption(struct database *database);

/* For the writer, between transactions: moves the log into the main file, once there is enough of it. */
void database_checkpoint(struct database *database);

/* Bytes of the main file that hold data. The file never shrinks, but its free pages are used again. */
int64_t database_used_bytes(struct database *database);

struct sql_argument {
    int type;
    int64_t integer; /* or the length of a blob */
    const void *bytes;
};

#define SQL_INTEGER(value) ((struct sql_argument){SQLITE_INTEGER, (int64_t)(value)})
#define SQL_TEXT(text) ((struct sql_argument){SQLITE_TEXT, 0, (text)}) /* NULL is SQL's NULL */

/* Yields the statement for `sql`, ready to step. `sql` is a literal: statements are kept by its address.
 * Text and blobs are not copied. */
#define SQL(database, sql, ...) \
    database_query((database), (sql), (struct sql_argument[]){__VA_ARGS__ __VA_OPT__(, ){0}})
sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct sql_argument *arguments);

/* Moves to the next row, if there is one. */
bool database_step(struct database *database, sqlite3_stmt *statement);

/* Runs a statement to its end, and returns its last row's first column, or `fallback` for none or NULL. */
int64_t database_integer(struct database *database, sqlite3_stmt *statement, int64_t fallback);

/* Runs an INSERT, UPDATE or DELETE, and returns how many rows it changed. */
int64_t database_change(struct database *database, sqlite3_stmt *statement);

/* Runs an INSERT, and returns the new row's id. */
int64_t database_insert(struct database *database, sqlite3_stmt *statement);

static inline const char *column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}
