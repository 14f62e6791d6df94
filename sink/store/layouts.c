#include "sink/store/layouts.h"

#include <assert.h>

#include "core/base/text.h"

static int64_t hash_of(struct packed packed) {
    return (int64_t)text_hash(TEXT_HASH_SEED, packed.at, (size_t)(packed.end - packed.at));
}

bool layouts_read(struct database *database, int64_t id, struct packed *ret) {
    assert(database && ret);
    sqlite3_stmt *row = SQL(database, "SELECT packed, hash FROM layouts WHERE id = ?", SQL_INTEGER(id));
    if (!database_step(database, row))
        return false;
    *ret = column_packed(row, 0);
    return hash_of(*ret) == sqlite3_column_int64(row, 1);
}

static int64_t ensure(struct database *database, int64_t run, struct packed packed) {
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

void layout_cache_clear(struct layout_cache *cache) {
    assert(cache);
    FOREACH (cached, cache->items, LAYOUT_CACHE_SIZE)
        buffer_done(&cached->bytes);
    *cache = (struct layout_cache){cache->database};
}

static void remember(struct layout_cache *cache, int64_t id, int64_t run, struct packed packed) {
    struct cached_layout *cached = &cache->items[cache->added++ % LAYOUT_CACHE_SIZE];
    cached->id = id;
    cached->run = run;
    buffer_truncate(&cached->bytes, 0);
    buffer_append(&cached->bytes, packed.at, (size_t)(packed.end - packed.at));
}

int64_t layout_cache_ensure(struct layout_cache *cache, int64_t run, struct packed packed) {
    assert(cache);
    size_t length = (size_t)(packed.end - packed.at);
    FOREACH (cached, cache->items, MIN(cache->added, LAYOUT_CACHE_SIZE))
        if (cached->run == run && cached->bytes.length == length &&
            memcmp(cached->bytes.data, packed.at, length) == 0)
            return cached->id;
    int64_t id = ensure(cache->database, run, packed);
    remember(cache, id, run, packed);
    return id;
}

bool layout_cache_read(struct layout_cache *cache, int64_t id, struct packed *ret) {
    assert(cache && ret);
    FOREACH (cached, cache->items, MIN(cache->added, LAYOUT_CACHE_SIZE)) {
        if (cached->id == id) {
            *ret = packed_of(&cached->bytes);
            return true;
        }
    }
    if (!layouts_read(cache->database, id, ret))
        return false;
    remember(cache, id, 0, *ret);
    return true;
}
