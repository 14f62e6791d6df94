#include "sink/store/clocks.h"

#include <assert.h>

#include "core/base/text.h"
#include "sink/store/rows.h"
#include "sink/store/runs.h"

static int64_t checksum_of(const struct store_clocks *clocks) {
    const int64_t integers[] = {clocks->uptime_ms, clocks->listening_ms};
    return (int64_t)checksum_integers(TEXT_HASH_SEED, integers, ELEMENTSOF(integers));
}

bool store_clocks_load(struct database *database, struct store_clocks *ret) {
    assert(database && ret);
    sqlite3_stmt *row = SQL(database, "SELECT uptime_ms, now_ms, checksum FROM clock");
    *ret = (struct store_clocks){0};
    if (database_step(database, row)) {
        *ret = (struct store_clocks){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
        if (column_confirms(row, 2, checksum_of(ret)))
            return true;
    }
    int64_t last_deadline_ms = runs_last_deadline_ms(database);
    ret->listening_ms = MAX(MIN(ret->listening_ms, last_deadline_ms), 0);
    ret->uptime_ms = database_integer(database, SQL(database, "SELECT max(received_ms) FROM runs"), 0);
    return false;
}

void store_clocks_save(struct database *database, const struct store_clocks *clocks) {
    assert(database && clocks);
    database_change(database,
                    SQL(database,
                        "UPDATE clock SET uptime_ms = ?, now_ms = ?, checksum = ?, commits = commits + 1",
                        SQL_INTEGER(clocks->uptime_ms), SQL_INTEGER(clocks->listening_ms),
                        SQL_INTEGER(checksum_of(clocks))));
}

int64_t store_listening_ms(struct database *database) {
    assert(database);
    return database_integer(database, SQL(database, "SELECT now_ms FROM clock"), 0);
}
