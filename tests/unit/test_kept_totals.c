/* The sink's kept totals against a scan of the same store, after every commit of seeded random reports. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "core/analysis/totals.h"
#include "core/format/json/lists.h"
#include "sink/store/kept_totals.h"
#include "sink/store/retention.h"
#include "sink/store/scan.h"
#include "sink/store/totals_upkeep.h"
#include "sink/store/write.h"

#define RUNS 2
#define ATTEMPTS 60
#define COMMITS 400

static struct {
    char folder[64];
    struct database *database;
    struct store_clocks clocks;
    struct report *latest[RUNS][ATTEMPTS];
} store;

static int64_t below(int64_t limit) {
    return lrand48() % limit;
}

static bool one_in(int64_t times) {
    return below(times) == 0;
}

/* Fractions are eighths, so that a plain sum of them is exact in any order. */
static struct value random_value(void) {
    return one_in(3) ? value_real((double)below(8000) / 8) : value_integer(below(1 << 30));
}

static struct report *first_report(int run, int number) {
    struct report *report = report_new();
    report->job = xstrdup("job");
    report->run_id = xasprintf("run%d", run);
    report->worker = xasprintf("w%d", number % 45);
    report->attempt = xasprintf("a%d", number);
    report->within = one_in(6) ? xasprintf("a%d", (int)below(ATTEMPTS + 10)) : NULL;
    report->started_ms = below(20);
    return report;
}

static void change_series(struct measures *measures) {
    static const char *const keys[] = {"cpu_ns", "cpu_ns{program=\"cc\"}", "io_read_bytes", "app:rows"};
    series_map_add(&measures->counters, keys[one_in(4) ? below(4) : 0], random_value());
    series_map_set(&measures->gauges, one_in(9) ? "app:load" : "rss_bytes",
                   value_subtract(random_value(), random_value()));
    series_map_raise(&measures->peaks, one_in(9) ? "app:most" : "rss_peak_bytes", random_value());
    if (one_in(3))
        sketch_observe(&MAP_ENSURE(&measures->summaries, "s")->sketch, (double)below(400) / 8);
    if (one_in(20)) {
        struct sketch *sketch = &MAP_ENSURE(&measures->summaries, "s")->sketch;
        sketch->count = 0;
    }
    if (one_in(30))
        text_map_set(&measures->unavailable, "io", one_in(2) ? "denied" : "absent");
    if (one_in(200))
        text_map_set(&measures->approximate, "app:rows", "sampled");
}

/* What agents do not do, or only rarely. */
static void change_oddly(struct report *report) {
    if (one_in(150))
        measures_done(&report->measures);
    const struct value *peak = series_map_get(&report->measures.peaks, "rss_peak_bytes");
    if (peak && value_to_double(*peak) == INT32_MAX)
        series_map_set(&report->measures.peaks, "rss_peak_bytes", value_integer(1));
    else if (one_in(100))
        series_map_set(&report->measures.peaks, "rss_peak_bytes", value_integer(INT32_MAX));
    if (one_in(150))
        xreplace(&report->within, one_in(2) ? "a1" : NULL);
    if (one_in(40))
        report->started_ms = one_in(20) ? INT64_MAX / 2 : below(20);
    if (one_in(40))
        report->time_ms /= 2;
    if (one_in(300))
        series_map_set(&report->measures.gauges, "rss_bytes", value_integer(INT64_MAX));
}

static void push(struct store_writer *writer) {
    int run = (int)below(RUNS), number = (int)below(ATTEMPTS);
    struct report *report = store.latest[run][number] =
        store.latest[run][number] ?: first_report(run, number);
    report->seq += one_in(10) ? -below(2) * (report->seq > 0) : 1;
    report->time_ms += below(1000);
    report->state = one_in(3) ? (enum report_state)below(REPORT_LOST + 1) : REPORT_RUNNING;
    report->exit =
        (struct report_exit){report->state == REPORT_EXITED ? EXIT_CODE : EXIT_UNKNOWN, (int)below(2)};
    change_series(&report->measures);
    change_oddly(report);
    store_put(writer, report, store.clocks.listening_ms + (one_in(15) ? 1 + below(6000) : 60000));
}

static struct run_summary scan_summary(const struct run *run, const struct text_list *keys) {
    CLEANUP(scan_freep) struct scan *scan = scan_new(store.database, keys, SCAN_STREAM);
    struct run_summarizer *summarizer = run_summarizer_new(run->job, run->run_id);
    struct totals *totals = totals_new();
    scan_start(scan, run, NULL, 0);
    for (const struct scanned *item; (item = scan_next(scan));) {
        run_summarizer_add(summarizer, &item->report, true);
        if (!item->enclosed)
            totals_add(totals, item->report.state, &item->report.measures);
    }
    struct run_summary summary = run_summarizer_finish(summarizer);
    measures_done(&summary.totals);
    totals_finish(totals, &summary.totals);
    return summary;
}

static char *text_of(struct run_summary *summary) {
    struct buffer text = {0};
    json_write_jobs(&(struct run_summary_list){summary, 1}, NULL, &text);
    return buffer_take(&text);
}

/* Returns how many runs had kept totals. */
static int compare_runs(void) {
    static char *some[] = {"cpu_ns", "s", "app:most", "app:load"};
    const struct text_list keys = {some, one_in(2) ? 0 : ELEMENTSOF(some)};
    CLEANUP(run_list_done) struct run_list runs = {0};
    int count = 0;
    database_begin(store.database);
    runs_list(store.database, NULL, false, INT64_MAX, RUNS, &runs);
    FOREACH (run, runs.items, runs.count) {
        CLEANUP(run_summary_done) struct run_summary kept = {xstrdup(run->job), xstrdup(run->run_id)};
        if (!kept_totals_read(store.database, run, &keys, &kept))
            continue;
        CLEANUP(run_summary_done) struct run_summary scanned = scan_summary(run, &keys);
        CLEANUP_FREE char *kept_text = text_of(&kept), *scanned_text = text_of(&scanned);
        assert_string_equal(kept_text, scanned_text);
        count++;
    }
    assert_int_equal(database_end(store.database, NULL), 0);
    return count;
}

static void change(const char *sql) {
    database_begin(store.database);
    database_change(store.database, SQL(store.database, sql));
    assert_int_equal(database_end(store.database, NULL), 0);
}

static void open_store(void) {
    assert_int_equal(database_open_writer(store.folder, &store.database, NULL), 0);
    database_integer(store.database, SQL(store.database, "PRAGMA synchronous = OFF"), 0);
}

static void commit_reports(void) {
    struct store_clocks before = store.clocks;
    store.clocks.uptime_ms = store.clocks.listening_ms += below(400);
    database_begin(store.database);
    struct store_writer *writer = store_writer_new(store.database, &store.clocks, 1000);
    for (int64_t left = below(12); left > 0; left--)
        push(writer);
    store_writer_finish(writer);
    if (one_in(50)) {
        database_close(store.database);
        open_store();
        store.clocks = before;
    } else {
        assert_int_equal(database_end(store.database, NULL), 0);
    }
}

static void keep_up(void) {
    database_begin(store.database);
    while (totals_upkeep_step(store.database, INT64_MAX) != 0)
        continue;
    assert_int_equal(database_end(store.database, NULL), 0);
}

static int64_t count_kept_rows(void) {
    return database_integer(
        store.database,
        SQL(store.database, "SELECT (SELECT count(*) FROM run_sums) + count(*) FROM run_summaries"), -1);
}

static void drop_every_run(void) {
    assert_true(count_kept_rows() > 0);
    store.clocks.listening_ms += 100000;
    database_begin(store.database);
    store_clocks_save(store.database, &store.clocks);
    retention_step(store.database, &(struct retention){.age_ns = 1}, INT64_MAX / 2, INT64_MAX,
                   &(struct retention_progress){0});
    assert_int_equal(database_end(store.database, NULL), 0);
    assert_int_equal(count_kept_rows(), 0);
}

static void close_store(void) {
    database_close(store.database);
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    FOREACH (suffix, suffixes, ELEMENTSOF(suffixes)) {
        CLEANUP_FREE char *path = xasprintf("%s/" DATABASE_FILE "%s", store.folder, *suffix);
        unlink(path);
    }
    assert_int_equal(rmdir(store.folder), 0);
    FOREACH (run, store.latest, RUNS)
        FOREACH (report, *run, ATTEMPTS)
            report_unref(*report);
}

TEST(kept_totals_equal_a_scan_after_every_commit) {
    for (long seed = 1; seed <= 3; seed++) {
        srand48(seed);
        store = (__typeof__(store)){"/tmp/proctally-totals-XXXXXX"};
        assert_non_null(mkdtemp(store.folder));
        open_store();
        int kept_by_commits = 0;
        for (int commit = 0; commit < COMMITS; commit++) {
            commit_reports();
            kept_by_commits += compare_runs();
            if (one_in(60))
                change("UPDATE run_sums SET packed = packed || x'00' WHERE rowid % 3 = 0");
            if (one_in(60))
                change("UPDATE run_summaries SET packed = x'02' || packed");
            if (!one_in(5))
                keep_up();
            compare_runs();
            if (commit == COMMITS / 2)
                drop_every_run();
        }
        close_store();
        assert_in_range(kept_by_commits, COMMITS / 4, RUNS * COMMITS);
    }
}

TEST(a_term_that_is_taken_out_of_a_sum_leaves_no_trace) {
    struct exact_sum sum = {0};
    static const double terms[] = {0.1, 1e20, 3e-9, -1e20, -3e-9};
    FOREACH (term, terms, ELEMENTSOF(terms))
        assert_true(exact_sum_add(&sum, *term));
    assert_true(exact_sum_value(&sum) == 0.1);
    assert_true(exact_sum_add(&sum, -0.1) && sum.count == 0);
    assert_false(exact_sum_add(&sum, 1.7e308) && exact_sum_add(&sum, 1.7e308));
    free(sum.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kept_totals_equal_a_scan_after_every_commit),
        cmocka_unit_test(a_term_that_is_taken_out_of_a_sum_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
