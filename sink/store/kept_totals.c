#include "sink/store/kept_totals.h"

#include <assert.h>

#include "core/analysis/totals.h"
#include "core/base/text.h"
#include "sink/store/clocks.h"
#include "sink/store/layouts.h"

#define SUMS_KEY_IS "run = ?1 AND layout = ?2 AND state = ?3 AND unsketched = ?4"
#define SQL_SUMS_KEY(key) \
    SQL_INTEGER((key)->run), SQL_INTEGER((key)->layout), SQL_INTEGER((key)->state), \
        SQL_INTEGER((key)->unsketched)

/* The integers of a summary that follow its workers, in the order in which they are stored. */
#define SUMMARY_FIELDS(summary) \
    { \
        &(summary)->attempts, &(summary)->summed_attempts, &(summary)->started_ms, &(summary)->time_ms, \
            &(summary)->valid_until_ms \
    }

bool kept_summary_load(struct database *database, int64_t run, uint64_t run_seed, int64_t clock_ms,
                       struct kept_summary *ret) {
    assert(database && ret);
    sqlite3_stmt *row =
        SQL(database, "SELECT packed, checksum FROM run_summaries WHERE run = ?", SQL_INTEGER(run));
    if (!database_step(database, row))
        return false;
    struct packed packed = column_packed(row, 0);
    bool sound = sqlite3_column_int64(row, 1) == (int64_t)checksum_packed(run_seed, packed);
    int64_t *fields[] = SUMMARY_FIELDS(ret);
    FOREACH (workers, ret->workers, STANDINGS)
        *workers = get_signed(&packed);
    FOREACH (field, fields, ELEMENTSOF(fields))
        **field = get_signed(&packed);
    sqlite3_reset(row);
    return sound && !packed.damaged && clock_ms < ret->valid_until_ms;
}

void kept_summary_save(struct database *database, int64_t run, uint64_t run_seed,
                       const struct kept_summary *summary) {
    assert(database);
    CLEANUP(buffer_done) struct buffer bytes = {0};
    if (summary) {
        const int64_t *fields[] = SUMMARY_FIELDS(summary);
        FOREACH (workers, summary->workers, STANDINGS)
            put_signed(*workers, &bytes);
        FOREACH (field, fields, ELEMENTSOF(fields))
            put_signed(**field, &bytes);
    }
    struct packed packed = packed_of(&bytes);
    database_change(database, SQL(database, "UPDATE run_summaries SET packed = ?, checksum = ? WHERE run = ?",
                                  SQL_PACKED(packed), SQL_INTEGER(checksum_packed(run_seed, packed)),
                                  SQL_INTEGER(run)));
}

static int64_t sums_checksum(const struct sums_key *key, struct packed packed) {
    const int64_t integers[] = {key->run, key->layout, key->state, key->unsketched};
    return (int64_t)checksum_packed(checksum_integers(TEXT_HASH_SEED, integers, ELEMENTSOF(integers)),
                                    packed);
}

/* The row starts with `packed` and `checksum`. */
static bool read_sums(sqlite3_stmt *row, const struct sums_key *key, struct sums *ret) {
    struct packed packed = column_packed(row, 0);
    return sqlite3_column_int64(row, 1) == sums_checksum(key, packed) && sums_unpack(packed, ret);
}

bool kept_sums_load(struct database *database, const struct sums_key *key, struct sums *ret) {
    assert(database && key && ret);
    sqlite3_stmt *row =
        SQL(database, "SELECT packed, checksum FROM run_sums WHERE " SUMS_KEY_IS, SQL_SUMS_KEY(key));
    bool sound = !database_step(database, row) || read_sums(row, key, ret);
    sqlite3_reset(row);
    return sound;
}

void kept_sums_save(struct database *database, const struct sums_key *key, const struct sums *sums) {
    assert(database && key && sums);
    if (sums->attempts == 0) {
        database_change(database,
                        SQL(database, "DELETE FROM run_sums WHERE " SUMS_KEY_IS, SQL_SUMS_KEY(key)));
        return;
    }
    CLEANUP(buffer_done) struct buffer bytes = {0};
    sums_pack(sums, &bytes);
    struct packed packed = packed_of(&bytes);
    database_change(database,
                    SQL(database,
                        "INSERT INTO run_sums VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
                        " ON CONFLICT DO UPDATE SET packed = ?5, checksum = ?6",
                        SQL_SUMS_KEY(key), SQL_PACKED(packed), SQL_INTEGER(sums_checksum(key, packed))));
}

void kept_totals_delete(struct database *database, int64_t run) {
    assert(database);
    if (database_change(database, SQL(database, "DELETE FROM run_summaries WHERE run = ?", SQL_INTEGER(run))))
        database_change(database, SQL(database, "DELETE FROM run_sums WHERE run = ?", SQL_INTEGER(run)));
}

/* Returns how many attempts the groups hold, or -1 if one is damaged. */
static int64_t add_groups(struct database *database, int64_t run, const struct text_list *keys,
                          struct totals *totals) {
    sqlite3_stmt *row =
        SQL(database, "SELECT packed, checksum, layout, state, unsketched FROM run_sums WHERE run = ?",
            SQL_INTEGER(run));
    CLEANUP(arena_done) struct obstack arena;
    arena_init_small(&arena);
    int64_t attempts = 0;
    while (database_step(database, row)) {
        struct sums_key key = {run, sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                               sqlite3_column_int64(row, 4)};
        void *start = arena_allocate(&arena, 0);
        CLEANUP(sums_done) struct sums sums = {0};
        struct packed packed;
        struct stored_layout layout;
        if (!read_sums(row, &key, &sums) || !layouts_read(database, key.layout, &packed) ||
            !unpack_layout(packed, keys, &arena, &layout) ||
            !sums_merge_into(&sums, &layout, (enum report_state)key.state, &arena, totals))
            return -1;
        attempts += sums.attempts;
        obstack_free(&arena, start);
    }
    return attempts;
}

bool kept_totals_read(struct database *database, const struct run *run, const struct text_list *keys,
                      struct run_summary *ret) {
    assert(database && run && keys && ret);
    if (run->cut || run->attempts < KEPT_TOTALS_ATTEMPTS_MIN)
        return false;
    struct kept_summary kept = {0};
    bool sound = kept_summary_load(database, run->id, row_run_seed(run->job, run->run_id),
                                   store_listening_ms(database), &kept);
    struct totals *totals = totals_new();
    sound = sound && kept.attempts == run->attempts &&
            add_groups(database, run->id, keys, totals) == kept.summed_attempts;
    CLEANUP(measures_done) struct measures merged = {0};
    totals_finish(totals, &merged);
    if (database_forgive_corruption(database) || !sound)
        return false;
    memcpy(ret->workers, kept.workers, sizeof(ret->workers));
    ret->attempts = kept.attempts;
    ret->started_ms = kept.started_ms;
    ret->time_ms = kept.time_ms;
    ret->totals = TAKE_VALUE(merged, (struct measures){0});
    return true;
}
