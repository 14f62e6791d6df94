#include "sink/store/job_names.h"

#include <assert.h>

bool job_names_list(struct database *database, size_t count_max, struct text_list *ret) {
    assert(database && ret && ret->count == 0);
    while (ret->count <= count_max) {
        const char *last = ret->count > 0 ? ret->items[ret->count - 1] : "";
        sqlite3_stmt *row =
            SQL(database,
                "SELECT job FROM run_outlines INDEXED BY outlines_by_job WHERE job > ? ORDER BY job LIMIT 1",
                SQL_TEXT(last));
        if (!database_step(database, row))
            return true;
        text_list_add(ret, column_text(row, 0) ?: "");
        sqlite3_reset(row);
    }
    return false;
}
