#include "sink/store/sweep.h"

#include <assert.h>

#include "sink/store/samples.h"

/* A point that stays, with the bytes that it is to have. */
struct heir {
    struct history_row row;
    struct buffer numbers;
};

struct sweep {
    struct layout_cache *layouts;
    const struct swept_attempt *attempt;
    struct obstack arena;
    int64_t layout_id; /* of the one that was unpacked last, or 0 */
    struct stored_layout layout;

    int64_t before_seq;        /* of the last point that stays */
    struct sample_map carried; /* from the expired points since that one */
    bool may_free_layout;      /* an expired point may have been the last to use its layout */

    struct heir *items;
    size_t count, capacity;
};

struct point {
    struct history_row row;
    struct measures measures;
    struct sample_map samples;
};

static void point_done(struct point *point) {
    sample_map_done(&point->samples);
}

static struct moment moment_of_point(const struct point *point) {
    return (struct moment){point->row.position_ms, &point->measures, &point->samples};
}

/* Returns false for a point that is damaged, whose values are lost already. */
static bool read_point(struct sweep *sweep, int64_t seq, struct point *ret) {
    static const struct text_list all_keys;
    struct database *database = sweep->layouts->database;
    sqlite3_stmt *statement =
        SQL(database, "SELECT " HISTORY_COLUMNS " FROM history WHERE run = ? AND number = ? AND seq = ?",
            SQL_INTEGER(sweep->attempt->run), SQL_INTEGER(sweep->attempt->number), SQL_INTEGER(seq));
    bool sound =
        database_step(database, statement) && history_row_read(statement, sweep->attempt->seed, &ret->row);
    if (sound && ret->row.layout != sweep->layout_id) {
        struct packed packed;
        sound = layout_cache_read(sweep->layouts, ret->row.layout, &packed) &&
                unpack_layout(packed, &all_keys, &sweep->arena, &sweep->layout);
        sweep->layout_id = sound ? ret->row.layout : 0;
    }
    sound = sound &&
            unpack_point(&ret->row, &sweep->layout, &all_keys, &sweep->arena, &ret->measures, &ret->samples);
    sqlite3_reset(statement);
    return sound;
}

static void inherit(struct sweep *sweep, const struct point *point) {
    CLEANUP(point_done) struct point before = {0};
    bool known = read_point(sweep, sweep->before_seq, &before);
    struct moment moment = moment_of_point(point);
    extremes_reduce(&sweep->carried, known ? moment_of_point(&before) : (struct moment){0}, moment,
                    sweep->attempt->newest_ms);
    if (!sample_map_is_empty(&sweep->carried) || point->samples.count > 0) {
        struct heir heir = {point->row};
        moment.samples = &sweep->carried;
        pack_numbers(&point->measures, &heir.numbers);
        pack_samples(moment, &heir.numbers);
        APPEND(sweep, heir);
    }
    sample_map_done(&sweep->carried);
}

/* Only the expired points and their neighbours are read whole. Returns whether any has expired. */
static bool gather(struct sweep *sweep) {
    struct database *database = sweep->layouts->database;
    const struct swept_attempt *attempt = sweep->attempt;
    sqlite3_stmt *walk = SQL(
        database, "SELECT seq, expiry_ms < ?, layout FROM history WHERE run = ? AND number = ? ORDER BY seq",
        SQL_INTEGER(attempt->newest_ms), SQL_INTEGER(attempt->run), SQL_INTEGER(attempt->number));
    bool any_expired = false;
    int64_t previous_layout = 0;
    while (database_step(database, walk)) {
        int64_t seq = sqlite3_column_int64(walk, 0);
        bool expired = sqlite3_column_int(walk, 1);
        CLEANUP(point_done) struct point point = {0};
        bool sound = (expired || sweep->carried.count > 0) && read_point(sweep, seq, &point);
        if (sound && expired)
            extremes_carry(&sweep->carried, moment_of_point(&point), attempt->newest_ms);
        else if (sound)
            inherit(sweep, &point);
        if (!expired && sweep->carried.count == 0)
            sweep->before_seq = seq;
        any_expired |= expired;
        int64_t layout = sqlite3_column_int64(walk, 2);
        sweep->may_free_layout |= TAKE_VALUE(previous_layout, layout) != layout && expired;
    }
    return any_expired;
}

static void save_heirs(const struct sweep *sweep) {
    struct database *database = sweep->layouts->database;
    const struct swept_attempt *attempt = sweep->attempt;
    FOREACH (heir, sweep->items, sweep->count) {
        heir->row.numbers = packed_of(&heir->numbers);
        database_change(database, SQL(database,
                                      "UPDATE history SET numbers = ?, checksum = ?"
                                      " WHERE run = ? AND number = ? AND seq = ?",
                                      SQL_PACKED(heir->row.numbers),
                                      SQL_INTEGER(history_row_checksum(attempt->seed, &heir->row)),
                                      SQL_INTEGER(attempt->run), SQL_INTEGER(attempt->number),
                                      SQL_INTEGER(heir->row.seq)));
    }
}

static void sweep_done(struct sweep *sweep) {
    FOREACH (heir, sweep->items, sweep->count)
        buffer_done(&heir->numbers);
    free(sweep->items);
    sample_map_done(&sweep->carried);
    arena_done(&sweep->arena);
}

void sweep_history(struct layout_cache *layouts, const struct swept_attempt *attempt) {
    assert(layouts && attempt);
    struct database *database = layouts->database;
    CLEANUP(sweep_done) struct sweep sweep = {layouts, attempt, .before_seq = -1};
    arena_init_small(&sweep.arena);
    if (!gather(&sweep))
        return;
    save_heirs(&sweep);
    database_change(database,
                    SQL(database, "DELETE FROM history WHERE run = ? AND number = ? AND expiry_ms < ?",
                        SQL_INTEGER(attempt->run), SQL_INTEGER(attempt->number),
                        SQL_INTEGER(attempt->newest_ms)));
    if (sweep.may_free_layout &&
        database_change(database,
                        SQL(database,
                            "DELETE FROM layout_uses WHERE run = ?1 AND number = ?2 AND layout NOT IN"
                            " (SELECT layout FROM history WHERE run = ?1 AND number = ?2)",
                            SQL_INTEGER(attempt->run), SQL_INTEGER(attempt->number))) > 0)
        layout_cache_clear(layouts);
}
