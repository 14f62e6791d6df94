#include "sink/store/scan.h"

#include <uthash.h>

#include "sink/store/pack.h"

/* A stream forgets its layouts past this, in case no two workers share one. */
#define LAYOUTS_BYTES_MAX (4 << 20)

struct kept_layout {
    UT_hash_handle hh;
    int64_t id;
    struct layout layout;
};

struct scan {
    struct database *database;
    const struct text_list *keys;
    enum scan_memory memory;
    struct obstack reports, layouts;
    void *reports_start;
    struct kept_layout *kept;
    int64_t run, clock_ms;
    char *job, *run_id;
    sqlite3_stmt *row;
};

struct scan *scan_new(struct database *database, const struct text_list *keys, enum scan_memory memory) {
    struct scan *scan = NEW(struct scan);
    *scan = (struct scan){database, keys, memory};
    arena_init(&scan->reports);
    arena_init(&scan->layouts);
    scan->clock_ms = database_integer(database, SQL(database, "SELECT now_ms FROM clock"), 0);
    return scan;
}

void scan_free(struct scan *scan) {
    HASH_CLEAR(hh, scan->kept);
    obstack_free(&scan->reports, NULL);
    obstack_free(&scan->layouts, NULL);
    free(scan);
}

size_t scan_memory_bytes(struct scan *scan) {
    return (size_t)obstack_memory_used(&scan->reports) + (size_t)obstack_memory_used(&scan->layouts);
}

static struct packed column_packed(sqlite3_stmt *row, int column) {
    const uint8_t *bytes = sqlite3_column_blob(row, column) ?: "";
    return (struct packed){bytes, bytes + sqlite3_column_bytes(row, column)};
}

static const struct layout *find_layout(struct scan *scan, int64_t id) {
    struct kept_layout *kept;
    HASH_FIND(hh, scan->kept, &id, sizeof(id), kept);
    if (kept)
        return &kept->layout;
    if (scan->memory == SCAN_STREAM && obstack_memory_used(&scan->layouts) > LAYOUTS_BYTES_MAX) {
        HASH_CLEAR(hh, scan->kept);
        obstack_free(&scan->layouts, NULL);
        arena_init(&scan->layouts);
    }
    sqlite3_stmt *row = SQL(scan->database, "SELECT packed FROM layouts WHERE id = ?", SQL_INTEGER(id));
    kept = obstack_alloc(&scan->layouts, sizeof(*kept));
    if (!database_step(scan->database, row) ||
        !unpack_layout(column_packed(row, 0), scan->keys, &scan->layouts, &kept->layout))
        return NULL;
    kept->id = id;
    HASH_ADD(hh, scan->kept, id, sizeof(id), kept);
    return &kept->layout;
}

enum column {
    WORKER,
    ATTEMPT,
    NUMBER,
    SEQ,
    DEADLINE_MS,
    WITHIN,
    LAYOUT,
    NUMBERS,
    DETAILS,
    ENCLOSED,
};

#define SELECT_ATTEMPTS \
    "SELECT worker, attempt, number, seq, deadline_ms, within, layout, numbers, details," \
    " CASE WHEN within != attempt THEN EXISTS (SELECT 1 FROM attempts AS other INDEXED BY attempts_by_id" \
    "  WHERE other.run = ?1 AND other.attempt = own.within AND other.worker = ifnull(?2, other.worker)) END" \
    " FROM attempts AS own WHERE run = ?1 AND "

void scan_start(struct scan *scan, const struct run *run, const char *worker, int64_t after_number) {
    struct database *database = scan->database;
    sqlite3_stmt *after = SQL(database, "SELECT worker, attempt FROM attempts WHERE run = ? AND number = ?",
                              SQL_INTEGER(run->id), SQL_INTEGER(after_number));
    bool resumed = database_step(database, after);
    const char *sql = worker ? SELECT_ATTEMPTS "worker = ?2 AND attempt > ?4 ORDER BY attempt"
                             : SELECT_ATTEMPTS "(worker, attempt) > (?3, ?4) ORDER BY worker, attempt";
    scan->row = SQL(database, sql, SQL_INTEGER(run->id), SQL_TEXT(worker),
                    SQL_TEXT(resumed ? arena_text(&scan->reports, column_text(after, 0)) : ""),
                    SQL_TEXT(resumed ? arena_text(&scan->reports, column_text(after, 1)) : ""));
    scan->run = run->id;
    scan->job = arena_text(&scan->reports, run->job);
    scan->run_id = arena_text(&scan->reports, run->run_id);
    scan->reports_start = obstack_alloc(&scan->reports, 0);
}

struct scanned *scan_next(struct scan *scan) {
    sqlite3_stmt *row = scan->row;
    if (!database_step(scan->database, row))
        return NULL;
    if (scan->memory == SCAN_STREAM)
        obstack_free(&scan->reports, scan->reports_start);
    struct scanned *item = obstack_alloc(&scan->reports, sizeof(*item));
    scan->reports_start = item;
    *item = (struct scanned){
        .report = {.references = 1, .job = scan->job, .run_id = scan->run_id},
        .number = sqlite3_column_int64(row, NUMBER),
        .enclosed = sqlite3_column_int(row, ENCLOSED),
    };
    struct report *report = &item->report;
    report->worker = arena_text(&scan->reports, column_text(row, WORKER));
    report->attempt = arena_text(&scan->reports, column_text(row, ATTEMPT));
    report->within = arena_text(&scan->reports, column_text(row, WITHIN));
    report->seq = sqlite3_column_int64(row, SEQ);

    const struct layout *layout = find_layout(scan, sqlite3_column_int64(row, LAYOUT));
    if (!layout || !unpack_numbers(column_packed(row, NUMBERS), layout, &scan->reports, &report->measures) ||
        !unpack_details(column_packed(row, DETAILS), layout, &scan->reports, report)) {
        database_fail(scan->database, "a stored report is damaged");
        return NULL;
    }
    if (report->state == REPORT_RUNNING && sqlite3_column_int64(row, DEADLINE_MS) <= scan->clock_ms)
        report->state = REPORT_LOST;
    return item;
}

/* Where each key's line is in the history, and the last row that gave it a point. */
struct line_map {
    struct line_place {
        char *key;
        size_t line, row;
    } * items;
    size_t count, capacity;
};

static void line_map_done(struct line_map *lines) {
    FOREACH (place, lines->items, lines->count)
        free(place->key);
    free(lines->items);
}

static void add_points(const struct series_map *map, struct history_point point, size_t row,
                       const struct report *report, struct line_map *lines, struct history *history) {
    FOREACH (series, map->items, map->count) {
        struct line_place *place = MAP_ENSURE(lines, series->key);
        if (place->row == 0) {
            place->line = history->count;
            history_add_line(history, report->worker, report->attempt, series->key);
        }
        point.value = series->value;
        /* A key that stands in two maps gets one line, from the first. */
        if (place->row != row)
            APPEND(&history->items[place->line], point);
        place->row = row;
    }
}

size_t scan_history(struct scan *scan, const struct scanned *item, int64_t since_ms,
                    struct history *history) {
    sqlite3_stmt *row = SQL(scan->database,
                            "SELECT time_ms, position_ms, layout, numbers FROM history"
                            " WHERE run = ? AND number = ? AND time_ms >= ? ORDER BY seq",
                            SQL_INTEGER(scan->run), SQL_INTEGER(item->number), SQL_INTEGER(since_ms));
    CLEANUP(line_map_done) struct line_map lines = {0};
    size_t points = 0;
    for (size_t rows = 1; database_step(scan->database, row); rows++) {
        void *start = obstack_alloc(&scan->reports, 0);
        const struct layout *layout = find_layout(scan, sqlite3_column_int64(row, 2));
        struct measures measures;
        if (!layout || !unpack_numbers(column_packed(row, 3), layout, &scan->reports, &measures)) {
            database_fail(scan->database, "stored history is damaged");
            break;
        }
        struct history_point point = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
        const struct series_map maps[] = {measures.counters, measures.gauges, measures.peaks};
        FOREACH (map, maps, ELEMENTSOF(maps)) {
            add_points(map, point, rows, &item->report, &lines, history);
            points += map->count;
        }
        obstack_free(&scan->reports, start);
    }
    return points;
}
