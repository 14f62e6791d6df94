#include "sink/store/totals_upkeep.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sink/store/clocks.h"
#include "sink/store/scan.h"
#include "sink/store/totals_writer.h"

static int64_t next_deadline_ms(struct database *database, int64_t run, int64_t clock_ms) {
    return database_integer(database,
                            SQL(database,
                                "SELECT min(deadline_ms) FROM attempts WHERE run = ? AND deadline_ms > ?",
                                SQL_INTEGER(run), SQL_INTEGER(clock_ms)),
                            INT64_MAX);
}

/* Returns false if the run's totals cannot be kept, as when a report is damaged or a sum overflows. */
static bool sum_run(struct totals_writer *writer, const struct run *run, struct kept_summary *ret) {
    database_change(writer->database,
                    SQL(writer->database, "DELETE FROM run_sums WHERE run = ?", SQL_INTEGER(run->id)));
    const struct text_list every_key = {0};
    CLEANUP(scan_freep) struct scan *scan = scan_new(writer->database, &every_key, SCAN_STREAM);
    struct run_summarizer *summarizer = run_summarizer_new(run->job, run->run_id);
    CLEANUP_FREE char *worker = NULL;
    bool sound = true, settled = true;
    *ret = (struct kept_summary){0};
    scan_start(scan, run, NULL, 0);
    for (const struct scanned *item; sound && (item = scan_next(scan));) {
        bool first = !text_equal(worker, item->report.worker);
        settled = (first || settled) && start_is_settled(item->report.started_ms);
        if (first)
            xreplace(&worker, item->report.worker);
        run_summarizer_add(summarizer, &item->report, true);
        ret->summed_attempts += !item->enclosed;
        sound = !item->damaged && (first || settled) &&
                (item->enclosed || totals_writer_add(writer, run->id, item->layout, &item->report, 1));
    }
    CLEANUP(run_summary_done) struct run_summary summary = run_summarizer_finish(summarizer);
    memcpy(ret->workers, summary.workers, sizeof(ret->workers));
    ret->attempts = summary.attempts;
    ret->started_ms = summary.started_ms;
    ret->time_ms = summary.time_ms;
    return sound;
}

void totals_upkeep_give_up(struct database *database, int64_t run) {
    assert(database);
    database_change(database, SQL(database, "UPDATE run_summaries SET due_ms = ?, packed = x'' WHERE run = ?",
                                  SQL_INTEGER(INT64_MAX), SQL_INTEGER(run)));
}

static bool keep_up(struct database *database, int64_t id, int64_t clock_ms) {
    CLEANUP(run_list_done) struct run_list runs = {0};
    if (!runs_find_id(database, NULL, id, &runs))
        return false;
    uint64_t seed = row_run_seed(runs.items->job, runs.items->run_id);
    CLEANUP(totals_writer_finish) struct totals_writer writer = {database, NULL, clock_ms};
    struct kept_summary summary;
    if (!kept_summary_load(database, id, seed, clock_ms, &summary) && !sum_run(&writer, runs.items, &summary))
        return false;
    summary.valid_until_ms = next_deadline_ms(database, id, clock_ms);
    kept_summary_save(database, id, seed, &summary);
    totals_writer_schedule(&writer, id, summary.valid_until_ms);
    return true;
}

int64_t totals_upkeep_step(struct database *database, int64_t until_ns) {
    assert(database);
    int64_t clock_ms = store_listening_ms(database), last = 0;
    do {
        int64_t run = database_integer(
            database,
            SQL(database, "SELECT run FROM run_summaries WHERE due_ms <= ? ORDER BY due_ms LIMIT 1",
                SQL_INTEGER(clock_ms)),
            0);
        if (run == 0)
            break;
        last = run;
        if (!keep_up(database, run, clock_ms)) {
            totals_upkeep_give_up(database, run);
            break;
        }
    } while (clock_monotonic_ns() < until_ns);
    return last;
}

void totals_upkeep_withdraw_all(struct database *database) {
    assert(database);
    database_change(database, SQL(database, "UPDATE run_summaries SET due_ms = 0, packed = x''"));
}
