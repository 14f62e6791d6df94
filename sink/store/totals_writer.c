#include "sink/store/totals_writer.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/model/nested_run.h"
#include "core/query/lost.h"

/* Rows are changed in memory, and written when this many are held or the transaction ends. */
#define OPEN_ROWS_MAX 64

/* A change of standing reads the worker's attempts. Past this many, the run is summed again instead, which
 * is done less often. */
#define WORKER_ATTEMPTS_MAX 256

/* Upkeep comes once a second, and should find the next deadline before readers need it. */
#define UPKEEP_AHEAD_MS 3000

struct open_run {
    int64_t id;
    uint64_t seed;
    bool valid;
    struct kept_summary summary;
};

struct open_sums {
    struct sums_key key;
    struct sums sums;
};

bool start_is_settled(int64_t started_ms) {
    return group_start_rank(started_ms, clock_wall_ms()) == started_ms;
}

void totals_writer_schedule(struct totals_writer *writer, int64_t run, int64_t valid_until_ms) {
    assert(writer);
    bool far = valid_until_ms - UPKEEP_AHEAD_MS > writer->clock_ms;
    int64_t due_ms = far && valid_until_ms != INT64_MAX ? valid_until_ms - UPKEEP_AHEAD_MS : valid_until_ms;
    database_change(writer->database,
                    SQL(writer->database, "UPDATE run_summaries SET due_ms = ? WHERE run = ?",
                        SQL_INTEGER(due_ms), SQL_INTEGER(run)));
}

static void write_sums(struct totals_writer *writer) {
    FOREACH (open, writer->sums.items, writer->sums.count) {
        kept_sums_save(writer->database, &open->key, &open->sums);
        sums_done(&open->sums);
    }
    writer->sums.count = 0;
}

static void write_runs(struct totals_writer *writer) {
    FOREACH (run, writer->runs.items, writer->runs.count)
        if (run->valid)
            kept_summary_save(writer->database, run->id, run->seed, &run->summary);
    writer->runs.count = 0;
}

void totals_writer_finish(struct totals_writer *writer) {
    assert(writer);
    write_sums(writer);
    write_runs(writer);
    free(writer->sums.items);
    free(writer->runs.items);
    if (writer->arena)
        arena_done(writer->arena);
    free(writer->arena);
}

/* Returns NULL if the row is damaged. */
static struct sums *open_sums(struct totals_writer *writer, const struct sums_key *key) {
    FOREACH (open, writer->sums.items, writer->sums.count)
        if (memcmp(&open->key, key, sizeof(*key)) == 0)
            return &open->sums;
    if (writer->sums.count == OPEN_ROWS_MAX)
        write_sums(writer);
    struct open_sums open = {*key};
    if (!kept_sums_load(writer->database, key, &open.sums)) {
        sums_done(&open.sums);
        return NULL;
    }
    APPEND(&writer->sums, open);
    return &writer->sums.items[writer->sums.count - 1].sums;
}

bool totals_writer_add(struct totals_writer *writer, int64_t run, int64_t layout, const struct report *report,
                       int sign) {
    assert(writer && report);
    const struct summary_map *summaries = &report->measures.summaries;
    uint64_t unsketched = 0;
    for (int64_t i = 0; i < (int64_t)summaries->count; i++)
        if (summaries->items[i].sketch.total > 0 && summaries->items[i].sketch.count == 0)
            unsketched = checksum_integers(unsketched ?: TEXT_HASH_SEED, &i, 1);
    struct sums *sums =
        open_sums(writer, &(struct sums_key){run, layout, report->state, (int64_t)unsketched});
    return sums && sums_add(sums, &report->measures, sign);
}

static void withdraw(struct totals_writer *writer, struct open_run *run) {
    run->valid = false;
    writer->withdrew = true;
    database_change(writer->database,
                    SQL(writer->database,
                        "INSERT INTO run_summaries VALUES (?1, ?2, x'', 0) ON CONFLICT DO UPDATE"
                        " SET due_ms = min(due_ms, ?2), packed = x'' WHERE due_ms > ?2 OR packed != x''",
                        SQL_INTEGER(run->id), SQL_INTEGER(writer->clock_ms)));
}

static struct open_run *open_run(struct totals_writer *writer, int64_t id, uint64_t seed) {
    FOREACH (run, writer->runs.items, writer->runs.count)
        if (run->id == id)
            return run;
    if (writer->runs.count == OPEN_ROWS_MAX)
        write_runs(writer);
    struct open_run run = {id, seed, true};
    if (!kept_summary_load(writer->database, id, seed, writer->clock_ms, &run.summary))
        withdraw(writer, &run);
    APPEND(&writer->runs, run);
    return &writer->runs.items[writer->runs.count - 1];
}

/* The report is made in the arena. */
static bool unpack_before(struct totals_writer *writer, const struct attempt_row *row, struct report *ret) {
    static const struct text_list every_key = {0};
    struct packed packed;
    struct stored_layout layout;
    if (!layout_cache_read(writer->layouts, row->layout, &packed) ||
        !unpack_layout(packed, &every_key, writer->arena, &layout) ||
        !unpack_numbers(row->numbers, &layout, writer->arena, &ret->measures) ||
        !unpack_details(row->details, &layout, writer->arena, ret))
        return false;
    ret->state = lost_check(ret->state, row->deadline_ms, writer->clock_ms);
    return true;
}

static void add_workers(struct kept_summary *summary, struct run_summarizer *summarizer, int sign) {
    CLEANUP(run_summary_done) struct run_summary counted = run_summarizer_finish(summarizer);
    for (size_t standing = 0; standing < STANDINGS; standing++)
        summary->workers[standing] += sign * counted.workers[standing];
}

/* Finds the worker's standing as it was and as it is, in one pass over its attempts. */
static bool recount_worker(struct totals_writer *writer, const struct attempt_change *change,
                           const struct report *before, struct kept_summary *summary) {
    struct run_summarizer *was = run_summarizer_new("", ""), *is = run_summarizer_new("", "");
    sqlite3_stmt *statement =
        SQL(writer->database,
            "SELECT " ATTEMPT_COLUMNS " FROM attempts WHERE run = ? AND worker = ? ORDER BY attempt",
            SQL_INTEGER(change->run), SQL_TEXT(change->row->worker));
    bool sound = true, settled = !before || start_is_settled(before->started_ms);
    size_t count = 0;
    while (sound && database_step(writer->database, statement)) {
        struct attempt_row row;
        struct report head = {.worker = change->report->worker};
        sound = ++count <= WORKER_ATTEMPTS_MAX && attempt_row_read(statement, change->run_seed, &row) &&
                unpack_head(&row.details, &head);
        if (!sound)
            break;
        head.state = lost_check(head.state, row.deadline_ms, writer->clock_ms);
        settled &= start_is_settled(head.started_ms);
        run_summarizer_add(is, &head, true);
        if (row.number != change->row->number)
            run_summarizer_add(was, &head, true);
        else if (before)
            run_summarizer_add(was, before, true);
    }
    sqlite3_reset(statement);
    add_workers(summary, was, -1);
    add_workers(summary, is, 1);
    return sound && (settled || count == 1);
}

static bool update_summary(struct totals_writer *writer, const struct attempt_change *change,
                           const struct report *before, struct kept_summary *summary) {
    const struct report *report = change->report;
    if (before && before->started_ms == summary->started_ms && report->started_ms > before->started_ms)
        return false;
    if (before && before->time_ms == summary->time_ms && report->time_ms < before->time_ms)
        return false;
    summary->attempts += !before;
    summary->started_ms = MIN(summary->started_ms, report->started_ms);
    summary->time_ms = MAX(summary->time_ms, report->time_ms);
    if (report->state == REPORT_RUNNING && change->row->deadline_ms < summary->valid_until_ms) {
        summary->valid_until_ms = change->row->deadline_ms;
        totals_writer_schedule(writer, change->run, summary->valid_until_ms);
    }
    if (before && before->state == report->state && standing_of(before) == standing_of(report) &&
        before->started_ms == report->started_ms)
        return true;
    return recount_worker(writer, change, before, summary);
}

static bool has_inner_attempt(struct database *database, int64_t run, const char *attempt) {
    return database_integer(database,
                            SQL(database,
                                "SELECT 1 FROM attempts INDEXED BY attempts_by_outer"
                                " WHERE run = ? AND within = ? LIMIT 1",
                                SQL_INTEGER(run), SQL_TEXT(attempt)),
                            0);
}

static bool is_enclosed(struct database *database, int64_t run, const struct attempt_row *row) {
    const char *outer = outer_attempt(row->attempt, row->within);
    return outer && database_integer(database,
                                     SQL(database,
                                         "SELECT 1 FROM attempts INDEXED BY attempts_by_id"
                                         " WHERE run = ? AND attempt = ? LIMIT 1",
                                         SQL_INTEGER(run), SQL_TEXT(outer)),
                                     0);
}

/* A group keeps the peaks of attempts that have left it. That is harmless while no attempt's peak falls. */
static bool keeps_peaks(const struct series_map *before, const struct series_map *now) {
    FOREACH (peak, before->items, before->count) {
        const struct value *value = series_map_get(now, peak->key);
        if (!value || value_compare(*value, peak->value) < 0)
            return false;
    }
    return true;
}

static bool update_sums(struct totals_writer *writer, const struct attempt_change *change,
                        const struct report *before, struct kept_summary *summary) {
    const struct attempt_row *row = change->row;
    if (before ? !text_equal(change->before->within, row->within)
               : has_inner_attempt(writer->database, change->run, row->attempt))
        return false;
    if (is_enclosed(writer->database, change->run, row))
        return true;
    if (before && (!keeps_peaks(&before->measures.peaks, &change->report->measures.peaks) ||
                   !totals_writer_add(writer, change->run, change->before->layout, before, -1)))
        return false;
    summary->summed_attempts += !before;
    return totals_writer_add(writer, change->run, row->layout, change->report, 1);
}

void totals_writer_note(struct totals_writer *writer, const struct attempt_change *change) {
    assert(writer && change);
    if (change->run_attempts < KEPT_TOTALS_ATTEMPTS_MIN)
        return;
    struct open_run *run = open_run(writer, change->run, change->run_seed);
    if (!run->valid)
        return;
    if (!writer->arena)
        arena_init_small(writer->arena = NEW(struct obstack));
    void *start = arena_allocate(writer->arena, 0);
    struct report unpacked = {.worker = change->report->worker};
    const struct report *before = change->before ? &unpacked : NULL;
    if (change->damaged || (before && !unpack_before(writer, change->before, &unpacked)) ||
        !update_summary(writer, change, before, &run->summary) ||
        !update_sums(writer, change, before, &run->summary))
        withdraw(writer, run);
    obstack_free(writer->arena, start);
}
