#include "sink/store/database.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "core/base/alloc.h"
#include "core/base/file.h"
#include "sink/store/schema.h"

_Static_assert(ELEMENTSOF(schema_steps) == DATABASE_VERSION, "each version needs its step");

/* In pages of 4 KiB. Readers that always overlap keep the log from starting again, so past the second
 * size the writer waits for them, briefly. */
#define LOG_CHECKPOINT_PAGES 4000
#define LOG_RESTART_PAGES 32000
#define WRITER_BUSY_MS 250
#define READER_BUSY_MS 5000

/* SQLite reserves space only for a file that grows in steps. */
#define GROWTH_BYTES (128 << 10)

struct database {
    sqlite3 *connection;
    int lock_fd; /* the writer's hold on the directory */
    int log_pages, checkpointed_pages;
    int64_t page_bytes, reserved_bytes;
    int failed; /* SQLite's code for the first failure */
    struct error failure;
    struct {
        struct kept_statement {
            const char *sql;
            sqlite3_stmt *statement;
        } * items;
        size_t count, capacity;
    } kept;
};

static void check(struct database *database, int result) {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || database->failed)
        return;
    int cause =
        result == SQLITE_IOERR || result == SQLITE_CANTOPEN ? sqlite3_system_errno(database->connection) : 0;
    error_format(&database->failure, 0, "%s%s%s", sqlite3_errmsg(database->connection), cause ? ": " : "",
                 cause ? strerror(cause) : "");
    database->failed = result;
}

bool database_has_failed(const struct database *database) {
    assert(database);
    return database->failed;
}

bool database_forgive_corruption(struct database *database) {
    assert(database);
    if (database->failed != SQLITE_CORRUPT)
        return false;
    database->failed = SQLITE_OK;
    return true;
}

static void execute(struct database *database, const char *sql) {
    if (!database->failed)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql) {
    FOREACH (kept, database->kept.items, database->kept.count)
        if (kept->sql == sql)
            return kept->statement;
    sqlite3_stmt *statement = NULL;
    check(database,
          sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    if (statement)
        APPEND(&database->kept, (struct kept_statement){sql, statement});
    return statement;
}

sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct sql_argument *arguments) {
    assert(database && arguments);
    sqlite3_stmt *statement = prepare(database, sql);
    sqlite3_reset(statement);
    for (int index = 1; statement && arguments->type; index++, arguments++) {
        if (arguments->type == SQLITE_INTEGER)
            check(database, sqlite3_bind_int64(statement, index, arguments->integer));
        else if (arguments->type == SQLITE_TEXT)
            check(database, sqlite3_bind_text(statement, index, arguments->bytes, -1, SQLITE_STATIC));
        else
            check(database, sqlite3_bind_blob64(statement, index, arguments->bytes,
                                                (sqlite3_uint64)arguments->integer, SQLITE_STATIC));
    }
    return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement) {
    if (database->failed)
        return false;
    int result = sqlite3_step(statement);
    check(database, result);
    return result == SQLITE_ROW;
}

int64_t database_integer(struct database *database, sqlite3_stmt *statement, int64_t fallback) {
    while (database_step(database, statement))
        if (sqlite3_column_type(statement, 0) != SQLITE_NULL)
            fallback = sqlite3_column_int64(statement, 0);
    return fallback;
}

int64_t database_change(struct database *database, sqlite3_stmt *statement) {
    database_step(database, statement);
    return database->failed ? 0 : sqlite3_changes(database->connection);
}

int64_t database_insert(struct database *database, sqlite3_stmt *statement) {
    return database_change(database, statement) > 0 ? sqlite3_last_insert_rowid(database->connection) : 0;
}

static int64_t file_bytes(struct database *database) {
    return database_integer(database, SQL(database, "PRAGMA page_count"), 0) * database->page_bytes;
}

/* Takes the disk space that the main file will need for this transaction. A checkpoint then always has room,
 * so the log can always start again, and retention can always write. Without this, a store that fills its
 * disk could not delete anything. Returns the size reserved. */
static int64_t reserve_space(struct database *database) {
    sqlite3_int64 bytes = file_bytes(database);
    if (bytes > database->reserved_bytes &&
        sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_SIZE_HINT, &bytes) != SQLITE_OK) {
        error_format(&database->failure, 0, "%s", sqlite3_errstr(SQLITE_FULL));
        database->failed = SQLITE_FULL;
    }
    return bytes;
}

void database_begin(struct database *database) {
    assert(database);
    database_step(database, SQL(database, database->lock_fd >= 0 ? "BEGIN IMMEDIATE" : "BEGIN"));
}

int database_end(struct database *database, struct error *error) {
    assert(database);
    FOREACH (kept, database->kept.items, database->kept.count)
        sqlite3_reset(kept->statement);
    int64_t reserved_bytes = database->lock_fd >= 0 ? reserve_space(database) : 0;
    /* SQLite refuses to commit once it has met corruption, which a reader may have forgiven. */
    database_step(database, SQL(database, database->lock_fd >= 0 ? "COMMIT" : "ROLLBACK"));
    if (!database->failed) {
        database->reserved_bytes = reserved_bytes;
        return 0;
    }
    int code = TAKE_VALUE(database->failed, SQLITE_OK) == SQLITE_CORRUPT ? -EBADMSG : -EIO;
    if (!sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    /* On a full disk, a checkpoint that succeeds lets the next commit use the log's space again. */
    if (database->lock_fd >= 0)
        sqlite3_wal_checkpoint(database->connection, NULL);
    return error_set(error, code, "%s", database->failure.text);
}

static int note_log_size(void *context, UNUSED sqlite3 *connection, UNUSED const char *name, int pages) {
    struct database *database = context;
    if (pages < database->log_pages)
        database->checkpointed_pages = 0;
    database->log_pages = pages;
    return SQLITE_OK;
}

void database_checkpoint(struct database *database) {
    assert(database);
    if (database->log_pages - database->checkpointed_pages < LOG_CHECKPOINT_PAGES)
        return;
    database->checkpointed_pages = database->log_pages;
    int mode =
        database->log_pages < LOG_RESTART_PAGES ? SQLITE_CHECKPOINT_PASSIVE : SQLITE_CHECKPOINT_RESTART;
    /* If this fails, the log still holds everything. */
    sqlite3_wal_checkpoint_v2(database->connection, NULL, mode, NULL, NULL);
}

int64_t database_used_bytes(struct database *database) {
    assert(database);
    int64_t free_pages = database_integer(database, SQL(database, "PRAGMA freelist_count"), 0);
    return file_bytes(database) - free_pages * database->page_bytes;
}

void database_close(struct database *database) {
    assert(database);
    FOREACH (kept, database->kept.items, database->kept.count)
        sqlite3_finalize(kept->statement);
    free(database->kept.items);
    sqlite3_close(database->connection);
    closep(&database->lock_fd);
    free(database);
}

static struct database *connect_to(const char *path, int lock_fd) {
    struct database *database = NEW(struct database);
    database->lock_fd = lock_fd;
    int flags = lock_fd >= 0 ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    check(database, sqlite3_open_v2(path, &database->connection, flags | SQLITE_OPEN_NOMUTEX, NULL));
    sqlite3_busy_timeout(xcheck(database->connection), lock_fd >= 0 ? WRITER_BUSY_MS : READER_BUSY_MS);
    return database;
}

int database_open_reader(const char *directory, struct database **ret, struct error *error) {
    assert(ret);
    CLEANUP_FREE char *path = xasprintf("%s/" DATABASE_FILE, directory);
    CLEANUP(database_closep) struct database *database = connect_to(path, -1);
    execute(database, "PRAGMA cache_size = -1024");
    if (database->failed)
        return error_set(error, -EIO, "cannot open %s: %s", path, database->failure.text);
    *ret = TAKE_POINTER(database);
    return 0;
}

/* Returns the store's version, or 0 for an empty file. */
static int read_version(struct database *database, const char *path, struct error *error) {
    /* Closing would otherwise fold a log that someone else left into the file. */
    CLEANUP_FREE char *log_path = xasprintf("%s-wal", path);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, access(log_path, F_OK) == 0,
                      NULL);
    int64_t tables = database_integer(database, SQL(database, "SELECT count(*) FROM sqlite_schema"), 0);
    int64_t application = database_integer(database, SQL(database, "PRAGMA application_id"), 0);
    int64_t version = database_integer(database, SQL(database, "PRAGMA user_version"), 0);
    if (database->failed)
        return error_set(error, -EIO, "cannot open %s: %s", path, database->failure.text);
    if (tables > 0 && (application != SCHEMA_APPLICATION_ID || version < 1))
        return error_set(error, -EINVAL, "%s is not a sink's store; choose another --data", path);
    if (version > DATABASE_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "%s has version %" PRId64
                         ", newer than the %d that this sink reads; upgrade the sink",
                         path, version, DATABASE_VERSION);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return tables > 0 ? (int)version : 0;
}

static int lock_directory(const char *directory, struct error *error) {
    int r = file_make_directories(directory);
    if (r < 0)
        return error_set(error, r, "cannot make %s: %m", directory);
    CLEANUP_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", directory);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return TAKE_FD(fd);
    if (errno == EWOULDBLOCK)
        return error_set(error, -EBUSY, "another sink is using %s; stop it, or choose another --data",
                         directory);
    return error_set(error, -errno, "cannot lock %s: %m", directory);
}

int database_open_writer(const char *directory, struct database **ret, struct error *error) {
    assert(ret);
    int lock_fd = lock_directory(directory, error);
    if (lock_fd < 0)
        return lock_fd;
    CLEANUP_FREE char *path = xasprintf("%s/" DATABASE_FILE, directory);
    CLEANUP(database_closep) struct database *database = connect_to(path, lock_fd);
    int version = read_version(database, path, error);
    if (version < 0)
        return version;

    execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                      "PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 67108864;"
                      "PRAGMA temp_store = MEMORY");
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){GROWTH_BYTES});
    /* The log's files are kept, so that the sink can start again on a disk that has filled meanwhile. */
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    database->page_bytes = database_integer(database, SQL(database, "PRAGMA page_size"), 0);
    database->reserved_bytes = file_bytes(database);
    sqlite3_wal_hook(database->connection, note_log_size, database);
    database_begin(database);
    if (version < DATABASE_VERSION) {
        CLEANUP_FREE char *stamp = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                             SCHEMA_APPLICATION_ID, DATABASE_VERSION);
        for (; version < DATABASE_VERSION; version++)
            execute(database, schema_steps[version]);
        execute(database, stamp);
    }
    int r = database_end(database, error);
    if (r < 0)
        return error_wrap(error, r, "cannot write %s: ", path);
    *ret = TAKE_POINTER(database);
    return 0;
}
