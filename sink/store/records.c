#include "sink/store/records.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/format/json/runs.h"
#include "sink/store/rows.h"

#define SELECT_OUTLINES \
    "SELECT job, run_id, rank_ms, started_ms, array_id, record, packed, checksum FROM run_outlines "
#define NEWEST_FIRST " ORDER BY rank_ms DESC, run_id DESC, job DESC, started_ms DESC"
#define OF_JOB_AFTER "job = ?3 AND (rank_ms, run_id, started_ms) < (?1, ?2, ?4)"
#define OF_JOB_NEWEST_FIRST " ORDER BY rank_ms DESC, run_id DESC, started_ms DESC"

/* The integers of a part that have no column, in the order in which they are stored. */
#define PART_FIELDS(part) \
    { &(part)->last_started_ms, &(part)->first_number, &(part)->last_number, &(part)->attempts }

static void pack_share(const struct usage_share *share, struct buffer *out) {
    put_unsigned(share->tags_length, out);
    buffer_append(out, share->tags, share->tags_length);
    put_unsigned(share->usage.known, out);
    put_unsigned(share->usage.approximate, out);
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++)
        if (share->usage.known & 1U << field)
            put_value(share->usage.of[field], out);
}

static void pack_outline(const struct run_part *part, const struct run_outline *outline, struct buffer *out) {
    const struct run_figures *figures = &outline->figures;
    const int64_t *fields[] = PART_FIELDS(part);
    FOREACH (field, fields, ELEMENTSOF(fields))
        put_signed(**field, out);
    put_unsigned(figures->state, out);
    put_signed(figures->time_ms, out);
    FOREACH (figure, figures->of, RUN_FIGURES)
        put_signed(*figure, out);
    put_unsigned(figures->step_count, out);
    FOREACH (step, figures->steps, figures->step_count) {
        put_unsigned(step->name, out);
        put_signed(step->elapsed_ms, out);
        put_signed(step->cpu_ns, out);
    }
    put_unsigned(outline->shares.count, out);
    FOREACH (share, outline->shares.items, outline->shares.count)
        pack_share(share, out);
}

/* The tags point into the packed bytes. */
static struct usage_share unpack_share(struct packed *packed) {
    struct usage_share share = {.tags_length = get_count(packed)};
    share.tags = (const char *)packed->at;
    packed->damaged |= share.tags_length > (size_t)(packed->end - packed->at) ||
                       (share.tags_length > 0 && share.tags[share.tags_length - 1] != '\0');
    packed->at += packed->damaged ? 0 : share.tags_length;
    share.usage.known = (unsigned)get_at_most(packed, (1U << RUN_USAGE_FIELDS) - 1);
    share.usage.approximate = (unsigned)get_at_most(packed, (1U << RUN_USAGE_FIELDS) - 1);
    for (enum run_usage_field field = 0; field < RUN_USAGE_FIELDS; field++)
        if (share.usage.known & 1U << field)
            share.usage.of[field] = get_value(packed);
    return share;
}

static bool unpack_outline(struct packed packed, struct run_part *part, struct run_outline *outline) {
    struct run_figures *figures = &outline->figures;
    int64_t *fields[] = PART_FIELDS(part);
    FOREACH (field, fields, ELEMENTSOF(fields))
        **field = get_signed(&packed);
    figures->state = (enum standing)get_at_most(&packed, STANDINGS - 1);
    figures->time_ms = get_signed(&packed);
    FOREACH (figure, figures->of, RUN_FIGURES)
        *figure = get_signed(&packed);
    figures->step_count = get_at_most(&packed, OUTLINE_STEPS_MAX);
    FOREACH (step, figures->steps, figures->step_count) {
        step->name = (uint32_t)get_unsigned(&packed);
        step->elapsed_ms = get_signed(&packed);
        step->cpu_ns = get_signed(&packed);
    }
    outline->shares.count = 0;
    for (size_t left = get_count(&packed); left > 0 && !packed.damaged; left--)
        APPEND(&outline->shares, unpack_share(&packed));
    return !packed.damaged;
}

static int64_t checksum_of(const struct run_place *place, struct packed packed) {
    const int64_t times[] = {place->rank_ms, place->started_ms};
    uint64_t seed = checksum_integers(row_run_seed(place->job, place->run_id), times, ELEMENTSOF(times));
    return (int64_t)checksum_packed(seed, packed);
}

/* Holds a row of SELECT_OUTLINES until the statement's next step. Starts as {0}, and is used again. */
struct outline_row {
    struct run_outline outline;
    struct run_part part;
};

static void outline_row_done(struct outline_row *row) {
    free(row->outline.shares.items);
}

static bool outline_row_read(sqlite3_stmt *statement, struct outline_row *row) {
    struct run_outline *outline = &row->outline;
    outline->place = (struct run_place){
        (char *)(column_text(statement, 0) ?: ""), (char *)(column_text(statement, 1) ?: ""),
        sqlite3_column_int64(statement, 2), sqlite3_column_int64(statement, 3)};
    outline->array_id = (char *)column_text(statement, 4);
    outline->id = sqlite3_column_int64(statement, 5);
    row->part = (struct run_part){outline->place.started_ms, .rank_ms = outline->place.rank_ms};
    struct packed packed = column_packed(statement, 6);
    return outline->id > 0 && sqlite3_column_int64(statement, 7) == checksum_of(&outline->place, packed) &&
           unpack_outline(packed, &row->part, outline);
}

bool records_find_unrecorded(struct database *database, int64_t run, struct unrecorded *ret) {
    assert(database && ret);
    sqlite3_stmt *row =
        SQL(database, "SELECT from_ms, first_number FROM unrecorded_runs WHERE run = ?", SQL_INTEGER(run));
    if (!database_step(database, row))
        return false;
    *ret = (struct unrecorded){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    sqlite3_reset(row);
    return true;
}

#define SQL_PLACE(place) \
    SQL_INTEGER((place)->rank_ms), SQL_TEXT((place)->run_id), SQL_TEXT((place)->job), \
        SQL_INTEGER((place)->started_ms)

void records_save(struct database *database, int64_t run, const struct run_part *part,
                  const struct run_record *record) {
    assert(database && part && record);
    const struct run_place *place = &record->outline.place;
    /* A run that retention has dropped may be sent again, and must not then count twice. */
    database_change(database, SQL(database,
                                  "DELETE FROM run_outlines"
                                  " WHERE rank_ms = ? AND run_id = ? AND job = ? AND started_ms = ?",
                                  SQL_PLACE(place)));
    CLEANUP(buffer_done) struct buffer json = {0}, outline = {0};
    json_write_run(record, &json);
    int64_t id = database_insert(
        database, SQL(database, "INSERT INTO run_records (checksum, json) VALUES (?, ?)",
                      SQL_INTEGER(checksum_of(place, packed_of(&json))), SQL_PACKED(packed_of(&json))));
    pack_outline(part, &record->outline, &outline);
    database_change(database, SQL(database,
                                  "INSERT INTO run_outlines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?,"
                                  " iif(?6 IS NULL, ?10, NULL), iif(?6 IS NULL, ?11, NULL))",
                                  SQL_PLACE(place), SQL_INTEGER(run), SQL_TEXT(record->outline.array_id),
                                  SQL_INTEGER(id), SQL_INTEGER(checksum_of(place, packed_of(&outline))),
                                  SQL_PACKED(packed_of(&outline)), SQL_INTEGER(record->outline.figures.state),
                                  SQL_INTEGER(record->outline.figures.time_ms)));
}

struct unrecorded records_withdraw(struct database *database, int64_t run, int64_t started_ms) {
    assert(database);
    struct unrecorded withdrawn = {0, INT64_MAX};
    CLEANUP(outline_row_done) struct outline_row row = {0};
    sqlite3_stmt *statement =
        SQL(database, SELECT_OUTLINES "INDEXED BY outlines_by_run WHERE run = ? ORDER BY started_ms DESC",
            SQL_INTEGER(run));
    bool any = false, reached = false;
    while (!reached && database_step(database, statement)) {
        bool sound = outline_row_read(statement, &row);
        withdrawn.first_number = MIN(withdrawn.first_number, sound ? row.part.first_number : 0);
        reached = sound && row.part.started_ms <= started_ms;
        any = true;
    }
    sqlite3_reset(statement);
    if (reached)
        withdrawn.from_ms = row.part.started_ms;
    if (any)
        database_change(database,
                        SQL(database, "DELETE FROM run_outlines WHERE run = ? AND started_ms >= ?",
                            SQL_INTEGER(run), SQL_INTEGER(reached ? withdrawn.from_ms : INT64_MIN)));
    return withdrawn;
}

static sqlite3_stmt *select_scope(struct database *database, const struct run_scope *scope) {
    /* 0xff is in no UTF-8 text, so this is newer than any run. */
    struct run_place after = scope->after ? *scope->after : (struct run_place){"", "\xff", INT64_MAX};
    if (!scope->job)
        return SQL(database,
                   SELECT_OUTLINES "WHERE (rank_ms, run_id, job, started_ms) < (?, ?, ?, ?)" NEWEST_FIRST,
                   SQL_PLACE(&after));
    after.job = (char *)scope->job;
    if (!scope->array_id)
        return SQL(database,
                   SELECT_OUTLINES "INDEXED BY outlines_by_job WHERE " OF_JOB_AFTER OF_JOB_NEWEST_FIRST,
                   SQL_PLACE(&after));
    return SQL(database,
               SELECT_OUTLINES
               "INDEXED BY outlines_by_array WHERE array_id = ?5 AND " OF_JOB_AFTER OF_JOB_NEWEST_FIRST,
               SQL_PLACE(&after), SQL_TEXT(scope->array_id));
}

int64_t records_walk(struct database *database, const struct run_scope *scope, run_visitor *visit,
                     void *context) {
    assert(database && scope && visit);
    CLEANUP(outline_row_done) struct outline_row row = {0};
    sqlite3_stmt *statement = select_scope(database, scope);
    int64_t damaged = 0;
    for (bool go_on = true; go_on && database_step(database, statement);) {
        if (outline_row_read(statement, &row))
            go_on = visit(&row.outline, context);
        else
            damaged++;
    }
    sqlite3_reset(statement);
    return damaged;
}

int records_load(struct database *database, const struct run_outline *outline, struct run_record *ret) {
    assert(database && outline && ret);
    sqlite3_stmt *row = SQL(database,
                            "SELECT json, run_records.checksum,"
                            " EXISTS (SELECT 1 FROM runs WHERE id = run AND runs.job NOT NULL)"
                            " FROM run_outlines JOIN run_records ON run_records.id = record"
                            " WHERE rank_ms = ? AND run_id = ? AND job = ? AND started_ms = ?",
                            SQL_PLACE(&outline->place));
    if (!database_step(database, row))
        return -EBADMSG;
    struct packed json = column_packed(row, 0);
    CLEANUP(run_record_done) struct run_record record = {0};
    if (sqlite3_column_int64(row, 1) != checksum_of(&outline->place, json) ||
        json_parse_run((const char *)json.at, (size_t)(json.end - json.at), &record, NULL) < 0)
        return -EBADMSG;
    record.summary_only = !sqlite3_column_int(row, 2);
    *ret = TAKE_VALUE(record, (struct run_record){0});
    return 0;
}

static void add_parts(struct database *database, sqlite3_stmt *statement, struct run_parts *parts) {
    CLEANUP(outline_row_done) struct outline_row row = {0};
    while (database_step(database, statement))
        if (outline_row_read(statement, &row))
            APPEND(parts, row.part);
}

void records_list_parts(struct database *database, const struct run *run, int64_t count,
                        struct run_parts *ret) {
    assert(database && run && ret);
    add_parts(database,
              SQL(database,
                  SELECT_OUTLINES "INDEXED BY outlines_by_job WHERE job = ? AND run = ?" OF_JOB_NEWEST_FIRST
                                  " LIMIT ?",
                  SQL_TEXT(run->job), SQL_INTEGER(run->id), SQL_INTEGER(count)),
              ret);
}

void records_find_part(struct database *database, int64_t run, int64_t started_ms, struct run_parts *ret) {
    assert(database && ret);
    add_parts(database,
              SQL(database,
                  SELECT_OUTLINES "INDEXED BY outlines_by_run WHERE run = ? AND started_ms <= ?"
                                  " ORDER BY started_ms DESC LIMIT 1",
                  SQL_INTEGER(run), SQL_INTEGER(started_ms)),
              ret);
}
