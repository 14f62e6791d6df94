#include "core/format/json_lists.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 1000

/* A page ends with the attempt that takes it past this. */
#define PAGE_POINTS_MAX 100000

int route_history(UNUSED struct sink *sink, struct database *database, struct exchange *exchange,
                  struct error *error) {
    const struct query *query = &exchange->query;
    CLEANUP(run_list_done) struct run_list runs = {0};
    int r = query_find_run(query, database, &runs, error);
    if (r < 0)
        return r;

    CLEANUP(scan_freep) struct scan *scan = scan_new(database, &query->keys, SCAN_STREAM);
    CLEANUP(history_done) struct history history = {0};
    int64_t left = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    struct cursor cursor = {runs.items[0].id};
    const struct scanned *item = NULL;
    size_t points = 0;
    scan_start(scan, &runs.items[0], query->worker, query->cursor.number);
    while (query->limit != 0 && (item = scan_next(scan)) && left-- > 0 && points < PAGE_POINTS_MAX) {
        points += scan_history(scan, item, query->since_ms, &history);
        cursor.number = item->number;
    }
    CLEANUP_FREE char *next = item ? cursor_format(cursor) : NULL;
    json_write_history(&history, next, &exchange->reply);
    return 0;
}
