#include "sink/store/scan.h"

#include <assert.h>
#include <uthash.h>

#include "core/base/text.h"
#include "core/model/nested_run.h"
#include "core/query/history_lines.h"
#include "core/query/lost.h"
#include "sink/store/clocks.h"
#include "sink/store/layouts.h"
#include "sink/store/samples.h"

/* A stream forgets its layouts past this, in case no two workers share one. */
#define LAYOUTS_BYTES_MAX (4 << 20)

/* A stand-in lacks the series of this many of its run's layouts. */
#define STAND_IN_LAYOUTS 32

struct kept_layout {
    UT_hash_handle hh;
    int64_t id;
    struct stored_layout layout;
};

struct scan {
    struct database *database;
    const struct text_list *keys;
    enum scan_memory memory;
    struct obstack reports, layouts;
    void *reports_start;
    struct kept_layout *kept;
    int64_t clock_ms;

    struct run run; /* its names are in the arena */
    uint64_t run_seed;
    const char *worker;
    sqlite3_stmt *row;                       /* NULL at the end */
    struct buffer last_worker, last_attempt; /* how far the walk has come, by names that can be believed */
    int64_t unseen; /* attempts of the run that are still to come, or -1 if the walk is over only some */
    struct damage_list damage;
};

struct scan *scan_new(struct database *database, const struct text_list *keys, enum scan_memory memory) {
    assert(database && keys);
    struct scan *scan = NEW(struct scan);
    *scan = (struct scan){database, keys, memory};
    arena_init(&scan->reports);
    arena_init(&scan->layouts);
    scan->clock_ms = store_listening_ms(database);
    return scan;
}

void scan_free(struct scan *scan) {
    assert(scan);
    HASH_CLEAR(hh, scan->kept);
    arena_done(&scan->reports);
    arena_done(&scan->layouts);
    buffer_done(&scan->last_worker);
    buffer_done(&scan->last_attempt);
    damage_list_done(&scan->damage);
    free(scan);
}

size_t scan_memory_bytes(struct scan *scan) {
    assert(scan);
    return (size_t)obstack_memory_used(&scan->reports) + (size_t)obstack_memory_used(&scan->layouts);
}

const struct damage_list *scan_damage(const struct scan *scan) {
    assert(scan);
    return &scan->damage;
}

/* Returns NULL if it is damaged. */
static const struct stored_layout *find_layout(struct scan *scan, int64_t id) {
    struct kept_layout *kept;
    HASH_FIND(hh, scan->kept, &id, sizeof(id), kept);
    if (kept)
        return &kept->layout;
    if (scan->memory == SCAN_STREAM && obstack_memory_used(&scan->layouts) > LAYOUTS_BYTES_MAX) {
        HASH_CLEAR(hh, scan->kept);
        arena_done(&scan->layouts);
        arena_init(&scan->layouts);
    }
    struct packed packed;
    if (!layouts_read(scan->database, id, &packed)) {
        database_forgive_corruption(scan->database);
        return NULL;
    }
    kept = arena_allocate(&scan->layouts, sizeof(*kept));
    if (!unpack_layout(packed, scan->keys, &scan->layouts, &kept->layout))
        return NULL;
    kept->id = id;
    HASH_ADD(hh, scan->kept, id, sizeof(id), kept);
    return &kept->layout;
}

#define SELECT_ATTEMPTS(index) \
    "SELECT " ATTEMPT_COLUMNS "," \
    " CASE WHEN within NOT NULL THEN EXISTS (SELECT 1 FROM attempts AS other INDEXED BY attempts_by_id" \
    "  WHERE other.run = ?1 AND other.attempt = own.within AND other.worker = ifnull(?2, other.worker)) END" \
    " FROM attempts AS own " index " WHERE run = ?1 AND "

static void set_position(struct scan *scan, const char *worker, const char *attempt) {
    buffer_truncate(&scan->last_worker, 0);
    buffer_puts(&scan->last_worker, worker ?: "");
    buffer_truncate(&scan->last_attempt, 0);
    buffer_puts(&scan->last_attempt, attempt ?: "");
}

static void seek(struct scan *scan) {
    const struct run *run = &scan->run;
    const char *sql =
        run->cut
            ? SELECT_ATTEMPTS("INDEXED BY attempts_by_number") "number BETWEEN ?5 AND ?6 AND worker ="
                                                               " ifnull(?2, worker) AND (+worker, +attempt) "
                                                               "> (?3, ?4) ORDER BY worker, attempt"
        : scan->worker ? SELECT_ATTEMPTS("") "worker = ?2 AND attempt > ?4 ORDER BY attempt"
                       : SELECT_ATTEMPTS("") "(worker, attempt) > (?3, ?4) ORDER BY worker, attempt";
    scan->row = SQL(scan->database, sql, SQL_INTEGER(run->id), SQL_TEXT(scan->worker),
                    SQL_TEXT(arena_text(&scan->reports, scan->last_worker.data)),
                    SQL_TEXT(arena_text(&scan->reports, scan->last_attempt.data)),
                    run->cut ? SQL_INTEGER(run->part.first_number) : (struct sql_argument){0},
                    SQL_INTEGER(run->part.last_number));
    scan->reports_start = arena_allocate(&scan->reports, 0);
}

void scan_start(struct scan *scan, const struct run *run, const char *worker, int64_t after_number) {
    assert(scan && run);
    sqlite3_stmt *after =
        SQL(scan->database, "SELECT worker, attempt FROM attempts WHERE run = ? AND number = ?",
            SQL_INTEGER(run->id), SQL_INTEGER(after_number));
    bool resumed = after_number != 0 && database_step(scan->database, after);
    set_position(scan, resumed ? column_text(after, 0) : "", resumed ? column_text(after, 1) : "");
    scan->run = *run;
    scan->run.job = arena_text(&scan->reports, run->job);
    scan->run.run_id = arena_text(&scan->reports, run->run_id);
    scan->run_seed = row_run_seed(run->job, run->run_id);
    scan->worker = worker;
    scan->unseen = worker || resumed || run->cut ? -1 : run->attempts;
    damage_list_done(&scan->damage);
    seek(scan);
}

static struct scanned *new_item(struct scan *scan) {
    if (scan->memory == SCAN_STREAM)
        obstack_free(&scan->reports, scan->reports_start);
    struct scanned *item = scan->reports_start = arena_allocate(&scan->reports, sizeof(*item));
    *item = (struct scanned){{.job = scan->run.job, .run_id = scan->run.run_id}};
    scan->unseen -= scan->unseen > 0;
    return item;
}

static void make_stand_in(struct scan *scan, const struct attempt_row *row, struct scanned *item) {
    const struct damage *damage = damage_list_add(&scan->damage, row->worker, row->attempt);
    CLEANUP(text_map_done) struct text_map names = {0};
    sqlite3_stmt *peers = SQL(scan->database, "SELECT id FROM layouts WHERE run = ? LIMIT ?",
                              SQL_INTEGER(scan->run.id), SQL_INTEGER(STAND_IN_LAYOUTS));
    while (database_step(scan->database, peers)) {
        const struct stored_layout *layout = find_layout(scan, sqlite3_column_int64(peers, 0));
        if (layout)
            damage_note_names(&layout->measures, &names);
    }
    item->damaged = true;
    item->report = (struct report){
        .job = scan->run.job,
        .run_id = scan->run.run_id,
        .state = lost_check(REPORT_RUNNING, row->deadline_ms, scan->clock_ms),
        .started_ms = MAX(scan->run.last_started_ms, 0),
        .time_ms = MAX(scan->run.last_started_ms, 0),
    };
    damage_stand_in(damage, &names, &scan->reports, &item->report);
}

/* Damage to a row's key or frame ends a walk of the table early. An index has a second copy of the keys, from
 * which this names the attempt that should have come next, and goes on after it. */
static struct scanned *find_unreachable(struct scan *scan) {
    bool corrupt = database_forgive_corruption(scan->database);
    scan->row = NULL;
    if (!corrupt && (scan->worker || scan->run.cut || scan->unseen == 0))
        return NULL;
    sqlite3_stmt *next =
        SQL(scan->database,
            "SELECT worker, attempt, number FROM attempts INDEXED BY attempts_by_number"
            " WHERE run = ?1 AND worker = ifnull(?2, worker) AND (worker, attempt) > (?3, ?4)"
            " ORDER BY worker, attempt LIMIT 1",
            SQL_INTEGER(scan->run.id), SQL_TEXT(scan->worker), SQL_TEXT(scan->last_worker.data),
            SQL_TEXT(scan->last_attempt.data));
    bool named = database_step(scan->database, next);
    database_forgive_corruption(scan->database);
    if (!named && !corrupt && scan->unseen < 0)
        return NULL;
    struct attempt_row row = {0};
    if (named) {
        row = (struct attempt_row){column_text(next, 0), column_text(next, 1),
                                   .number = sqlite3_column_int64(next, 2)};
        set_position(scan, row.worker, row.attempt);
        seek(scan);
    }
    struct scanned *item = new_item(scan);
    item->number = row.number;
    item->resumable = named;
    make_stand_in(scan, &row, item);
    return item;
}

static bool unpack_report(struct scan *scan, const struct attempt_row *row, struct report *report) {
    const struct stored_layout *layout = find_layout(scan, row->layout);
    if (!layout || !unpack_numbers(row->numbers, layout, &scan->reports, &report->measures) ||
        !unpack_details(row->details, layout, &scan->reports, report))
        return false;
    report->worker = arena_text(&scan->reports, row->worker);
    report->attempt = arena_text(&scan->reports, row->attempt);
    report->within = arena_text(&scan->reports, row->within);
    report->seq = row->seq;
    report->state = lost_check(report->state, row->deadline_ms, scan->clock_ms);
    return true;
}

/* Where keys are out of order, a seek may land on rows that the walk has passed. */
static bool is_behind(const struct scan *scan, const struct attempt_row *row) {
    return (strcmp(row->worker, scan->last_worker.data) ?: strcmp(row->attempt, scan->last_attempt.data)) <=
           0;
}

static struct scanned *next_row(struct scan *scan) {
    struct attempt_row row;
    bool sound;
    do {
        if (!scan->row)
            return NULL;
        if (!database_step(scan->database, scan->row))
            return find_unreachable(scan);
        sound = attempt_row_read(scan->row, scan->run_seed, &row);
    } while (sound && is_behind(scan, &row));

    struct scanned *item = new_item(scan);
    item->number = row.number;
    item->layout = row.layout;
    item->resumable = sound;
    item->enclosed = sound && outer_attempt(row.attempt, row.within) &&
                     sqlite3_column_int(scan->row, ATTEMPT_COLUMN_COUNT);
    if (sound)
        set_position(scan, row.worker, row.attempt);
    if (!sound || !unpack_report(scan, &row, &item->report))
        make_stand_in(scan, &row, item);
    return item;
}

/* Numbers only narrow the search: an attempt that waited in a spool arrives among those of a later part. */
struct scanned *scan_next(struct scan *scan) {
    assert(scan);
    struct scanned *item;
    do
        item = next_row(scan);
    while (item && scan->run.cut && !item->damaged &&
           !run_part_holds(&scan->run.part, item->report.started_ms));
    return item;
}

void scan_collect(struct scan *scan, struct report_list *reports) {
    assert(scan && reports);
    size_t first = reports->count;
    const char *spoiled = NULL;
    for (struct scanned *item; (item = scan_next(scan));) {
        if (item->damaged)
            spoiled = item->report.worker;
        else if (!item->enclosed && !text_equal(item->report.worker, spoiled))
            APPEND(reports, &item->report);
        while (item->damaged && reports->count > first &&
               text_equal(reports->items[reports->count - 1]->worker, spoiled))
            reports->count--;
    }
}

typedef void point_visitor(void *context, int64_t time_ms, struct moment point);

/* Returns false if any point was damaged. */
static bool visit_points(struct scan *scan, const struct scanned *item, int64_t after_seq, int64_t since_ms,
                         point_visitor *visit, void *context) {
    uint64_t seed = row_seed(scan->run_seed, item->report.worker, item->report.attempt);
    sqlite3_stmt *statement = SQL(scan->database,
                                  "SELECT " HISTORY_COLUMNS " FROM history"
                                  " WHERE run = ? AND number = ? AND seq > ? AND time_ms >= ? ORDER BY seq",
                                  SQL_INTEGER(scan->run.id), SQL_INTEGER(item->number),
                                  SQL_INTEGER(after_seq), SQL_INTEGER(since_ms));
    bool sound = true;
    while (database_step(scan->database, statement)) {
        void *start = arena_allocate(&scan->reports, 0);
        struct history_row row;
        const struct stored_layout *layout =
            history_row_read(statement, seed, &row) ? find_layout(scan, row.layout) : NULL;
        struct measures measures;
        CLEANUP(sample_map_done) struct sample_map samples = {0};
        if (layout && unpack_point(&row, layout, scan->keys, &scan->reports, &measures, &samples))
            visit(context, row.time_ms, (struct moment){row.position_ms, &measures, &samples});
        else
            sound = false;
        obstack_free(&scan->reports, start);
    }
    return !database_forgive_corruption(scan->database) && sound;
}

static void add_to_lines(void *lines, int64_t time_ms, struct moment point) {
    history_lines_add(lines, time_ms, point);
}

size_t scan_history(struct scan *scan, const struct scanned *item, int64_t since_ms,
                    struct history *history) {
    assert(scan && item && history);
    const struct report *report = &item->report;
    CLEANUP(history_lines_done)
    struct history_lines lines = {history, report->worker, report->attempt, since_ms};
    size_t first = history->count, points = 0;
    if (!visit_points(scan, item, INT64_MIN, since_ms, add_to_lines, &lines) && !item->damaged)
        damage_list_add(&scan->damage, report->worker, report->attempt);
    for (size_t i = first; i < history->count; i++)
        points += history->items[i].count;
    return points;
}

static void add_to_values(void *values, UNUSED int64_t time_ms, struct moment point) {
    extremes_carry(values, point, INT64_MAX);
}

void scan_gauges(struct scan *scan, const struct scanned *item, int64_t after_seq, int64_t since_ms,
                 struct sample_map *values) {
    assert(scan && item && values);
    visit_points(scan, item, after_seq, since_ms, add_to_values, values);
}
