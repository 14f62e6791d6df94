#include "core/format/json/lists.h"
#include "sink/routes/routes.h"
#include "sink/store/scan.h"

#define DEFAULT_LIMIT 1000

/* A page ends with the attempt that takes it past this. */
#define PAGE_POINTS_MAX 100000

int route_history(struct route_call *call) {
    const struct query *query = &call->request->query;
    CLEANUP(scan_freep) struct scan *scan = scan_new(call->database, &query->keys, SCAN_STREAM);
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    int64_t left = query->limit < 0 ? DEFAULT_LIMIT : query->limit;
    struct cursor cursor = {call->run->id};
    const struct scanned *item = NULL;
    size_t points = 0;
    scan_start(scan, call->run, query->worker, query->cursor.number);
    for (bool may_end = true; query->limit != 0 && (item = scan_next(scan)); may_end = item->resumable) {
        if (may_end && (left <= 0 || points >= PAGE_POINTS_MAX))
            break;
        left--;
        points += scan_history(scan, item, query->since_ms, &history);
        cursor.number = item->number;
    }
    route_note_damage(call, call->run, scan);
    CLEANUP_FREE char *next = item ? cursor_format(cursor) : NULL;
    json_write_history(&history, next, &call->request->reply);
    return 0;
}
