#include "sink/store/layouts.h"

#include "core/base/text.h"

static int64_t hash_of(struct packed packed) {
    return (int64_t)text_hash(TEXT_HASH_SEED, packed.at, (size_t)(packed.end - packed.at));
}

bool layouts_read(struct database *database, int64_t id, struct packed *ret) {
    sqlite3_stmt *row = SQL(database, "SELECT packed, hash FROM layouts WHERE id = ?", SQL_INTEGER(id));
    if (!database_step(database, row))
        return false;
    *ret = column_packed(row, 0);
    return hash_of(*ret) == sqlite3_column_int64(row, 1);
}

int64_t layouts_ensure(struct database *database, int64_t run, struct packed packed) {
    int64_t hash = hash_of(packed), damaged = 0;
    /* The index and the row each hold the hash. Readers check the row's, so both must be right. */
    sqlite3_stmt *row = SQL(database,
                            "SELECT own.id, own.packed = ?3, own.packed FROM layouts AS indexed_copy"
                            " CROSS JOIN layouts AS own ON own.id = indexed_copy.id"
                            " WHERE indexed_copy.run = ?1 AND indexed_copy.hash = ?2 AND +own.hash = ?2",
                            SQL_INTEGER(run), SQL_INTEGER(hash), SQL_PACKED(packed));
    while (database_step(database, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        if (sqlite3_column_int(row, 1)) {
            sqlite3_reset(row);
            return id;
        }
        if (hash_of(column_packed(row, 2)) != hash)
            damaged = id;
    }
    if (damaged) {
        database_change(database, SQL(database, "UPDATE layouts SET packed = ? WHERE id = ?",
                                      SQL_PACKED(packed), SQL_INTEGER(damaged)));
        return damaged;
    }
    return database_insert(database, SQL(database, "INSERT INTO layouts VALUES (NULL, ?, ?, ?)",
                                         SQL_INTEGER(run), SQL_INTEGER(hash), SQL_PACKED(packed)));
}
