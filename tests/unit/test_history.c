#include <ftw.h>
#include <math.h>
#include <stdio.h>

#include "agent/engine/recorder.h"
#include "agent/output.h"
#include "agent/source/source.h"
#include "agent/state/journal.h"
#include "agent/state/state_dir.h"
#include "core/format/json/json.h"
#include "core/format/json/samples.h"
#include "core/format/text/sparkline.h"
#include "core/model/extremes.h"
#include "core/model/thinning.h"
#include "core/query/history_figures.h"
#include "core/query/history_lines.h"
#include "tests/unit/unit.h"

#define SECOND INT64_C(1000)
#define DAY (86400 * SECOND)

/* An agent's side of one attempt. */
struct worker {
    struct report *working;
    struct packed_report *sent;
    int64_t now_ms;
};

static struct worker worker_start(void) {
    struct report *report = report_new();
    report->job = xstrdup("etl");
    report->run_id = xstrdup("");
    report->worker = xstrdup("w");
    report->attempt = xstrdup("a");
    return (struct worker){report};
}

static void worker_done(struct worker *worker) {
    report_unref(worker->working);
    packed_report_unref(worker->sent);
}

static void set_gauge(struct worker *worker, const char *key, int64_t value) {
    series_map_set(&worker->working->measures.gauges, key, value_integer(value));
}

static void take_sample(struct worker *worker, int64_t step_ms) {
    worker->now_ms += step_ms;
    recorder_note(worker->working, worker->sent, worker->now_ms - step_ms, worker->now_ms);
}

static struct packed_report *send_report(struct worker *worker) {
    struct report *working = worker->working;
    working->seq++;
    working->time_ms = working->elapsed_ms = worker->now_ms;
    recorder_finish(working, worker->sent);
    packed_report_unref(worker->sent);
    worker->sent = report_pack(working);
    sample_map_done(&working->samples);
    return worker->sent;
}

static void add_to_history(struct history_lines *lines, const struct packed_report *packed) {
    CLEANUP(report_unrefp) struct report *report = report_unpack(packed);
    history_lines_add(lines, report->time_ms, moment_of(report));
}

static void assert_extremes(const struct history_line *line, const int64_t *truth, int64_t from, int64_t to) {
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t second = from; second <= to; second++) {
        lowest = fmin(lowest, (double)truth[second]);
        highest = fmax(highest, (double)truth[second]);
    }
    struct history_figures figures = history_figures_of(
        (struct history_stretch){line, false, (double)(from * SECOND), (double)(to * SECOND)});
    assert_true(figures.lowest == lowest && figures.highest == highest);
}

TEST(whichever_reports_are_dropped_each_interval_keeps_its_true_extremes) {
    unsigned short seed[3] = {1, 7, 17};
    for (int round = 0; round < 200; round++) {
        CLEANUP(worker_done) struct worker worker = worker_start();
        CLEANUP(history_done) struct history history = {.wants_samples = true};
        CLEANUP(history_lines_done) struct history_lines lines = {&history, "w", "a"};
        CLEANUP(packed_report_unrefp) struct packed_report *held = NULL;
        const char *key = round % 2 ? "rss_bytes" : "threads";
        int64_t truth[400], level = 0, delivered = 0, report_odds = 1 + nrand48(seed) % 100;
        for (int64_t second = 0; second < (int64_t)ELEMENTSOF(truth); second++) {
            level += nrand48(seed) % 3 == 0 ? nrand48(seed) % 21 - 10 : 0;
            set_gauge(&worker, key,
                      truth[second] = level + (nrand48(seed) % 50 == 0 ? nrand48(seed) % 2001 - 1000 : 0));
            take_sample(&worker, second > 0 ? SECOND : 0);
            bool edge = second == 0 || second == ELEMENTSOF(truth) - 1;
            if (!edge && nrand48(seed) % report_odds > 0)
                continue;
            extremes_supersede(&held, send_report(&worker));
            if (!edge && nrand48(seed) % 4 > 0)
                continue;
            add_to_history(&lines, held);
            packed_report_unref(TAKE_POINTER(held));
            assert_extremes(history.items, truth, TAKE_VALUE(delivered, second), second);
        }
        FOREACH (point, history.items->items, history.items->count)
            assert_int_equal(point->value.integer, truth[point->elapsed_ms / SECOND]);
    }
}

TEST(an_old_spike_keeps_its_height_its_time_and_its_width) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    set_gauge(&worker, "rss_bytes", 100);
    send_report(&worker);
    for (int64_t second = 1; second <= 3600; second++) {
        set_gauge(&worker, "rss_bytes", second == 1000 ? 5000 : 100);
        take_sample(&worker, SECOND);
        assert_true(second < 1000 || worker.working->samples.items->count < 100);
    }
    const struct sample_line *line = send_report(&worker)->head.samples.items;
    const int64_t expected[][2] = {{999, 100}, {1000, 5000}, {1001, 100}};
    for (size_t i = 0; i < ELEMENTSOF(expected); i++) {
        assert_int_equal(line->items[i].elapsed_ms, expected[i][0] * SECOND);
        assert_int_equal(line->items[i].value.integer, expected[i][1]);
    }
    assert_int_equal(line->count, 3 + 60);
}

TEST(a_worker_that_stands_still_holds_no_samples) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    set_gauge(&worker, "rss_bytes", 100);
    series_map_set(&worker.working->measures.counters, "cpu_ns", value_integer(7));
    CLEANUP(packed_report_unrefp) struct packed_report *held = packed_report_ref(send_report(&worker));
    for (int i = 0; i < 5; i++)
        take_sample(&worker, SECOND);
    assert_null(worker.working->samples.items);
    extremes_supersede(&held, send_report(&worker));
    assert_ptr_equal(held, worker.sent);
}

TEST(a_peak_that_no_sample_saw_is_put_before_the_sample_that_found_it) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    struct series_map *peaks = &worker.working->measures.peaks;
    set_gauge(&worker, "footprint_bytes", 100);
    series_map_set(peaks, "footprint_peak_bytes", value_integer(100));
    send_report(&worker);
    series_map_set(peaks, "footprint_peak_bytes", value_integer(900));
    take_sample(&worker, SECOND);
    take_sample(&worker, SECOND);
    const struct sample_line *line = send_report(&worker)->head.samples.items;
    assert_int_equal(line->count, 2);
    assert_int_equal(line->items[0].elapsed_ms, SECOND - 1);
    assert_int_equal(line->items[0].value.integer, 900);
    take_sample(&worker, SECOND);
    assert_int_equal(send_report(&worker)->head.samples.count, 0);
}

TEST(a_gauge_that_comes_and_goes_between_two_reports_leaves_its_value) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    send_report(&worker);
    set_gauge(&worker, "heap_used_bytes{runtime=\"jvm\"}", 700);
    take_sample(&worker, SECOND);
    series_map_done(&worker.working->measures.gauges);
    take_sample(&worker, SECOND);
    assert_int_equal(send_report(&worker)->head.samples.items->items->value.integer, 700);
}

TEST(a_report_of_many_samples_and_series_stays_within_what_readers_accept) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    send_report(&worker);
    for (int64_t i = 0; i < 3000; i++) {
        series_map_done(&worker.working->measures.gauges);
        CLEANUP_FREE char *key = xasprintf("app:phase_%d", (int)(i / 30));
        set_gauge(&worker, key, i % 7);
        set_gauge(&worker, "rss_bytes", i % 7);
        take_sample(&worker, 10);
    }
    CLEANUP(buffer_done) struct buffer text = {0};
    json_write_packed(send_report(&worker), &text);
    json_add_samples(&worker.sent->head.samples, &text);
    CLEANUP(report_unrefp) struct report *read = NULL;
    assert_int_equal(json_parse_report(text.data, text.length, 1, &read, NULL), 0);
    assert_in_range(read->samples.count, 30, 40);
    assert_in_range(MAP_FIND(&read->samples, "rss_bytes")->count, 590, 610);
}

TEST(an_output_that_falls_behind_still_gets_the_spike) {
    CLEANUP(worker_done) struct worker worker = worker_start();
    CLEANUP(update_list_done) struct update_list queue = {0};
    for (int64_t seq = 1; seq <= 5; seq++) {
        set_gauge(&worker, "threads", seq == 2 ? 90 : 5);
        take_sample(&worker, SECOND);
        struct packed_report *report = send_report(&worker);
        update_list_add(&queue, &(struct update){journal_name_of(&report->head), .report = report});
    }
    update_list_merge(&queue);
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    CLEANUP(history_lines_done) struct history_lines lines = {&history, "w", "a"};
    add_to_history(&lines, queue.items->report);
    assert_extremes(history.items, (int64_t[]){0, 5, 90, 5, 5, 5}, 1, 5);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk) {
    return remove(path);
}

static void assert_spike_and_dip(const char *directory) {
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    assert_int_equal(source_open(directory, &(struct source_options){0}, &source, NULL), 0);
    assert_int_equal(source_history(source, &(struct source_query){"etl"}, &history, NULL), 0);
    assert_int_equal(history.count, 1);
    struct history_figures figures =
        history_figures_of((struct history_stretch){history.items, false, 0, 8 * DAY});
    assert_true(figures.highest == 8e9 && figures.highest_ms == 72 * SECOND && figures.lowest == 1);
    size_t reports = 0;
    FOREACH (point, history.items->items, history.items->count)
        reports += !point->sampled;
    assert_in_range(reports, 1, 200);
}

TEST(a_spike_of_one_sample_outlives_a_week_of_thinning_in_a_journal_and_then_pruning) {
    CLEANUP_FREE char *directory = xasprintf("%s/proctally-test.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CLEANUP_FREE char *folder = NULL;
    assert_non_null(mkdtemp(directory));
    assert_int_equal(state_dir_open(directory, &folder, NULL), 0);
    CLEANUP(journal_appender_done) struct journal_appender appender = {folder, 32 << 10, .directory_fd = -1};
    CLEANUP(worker_done) struct worker worker = worker_start();
    struct journal_name name = journal_name_of(worker.working);
    step_list_add(&worker.working->steps, &(struct step){"make"});
    for (int64_t second = 1; second <= 7 * DAY / SECOND + 120; second++) {
        /* It stands still on every other day, when its journal is thinned without being parsed. */
        int64_t level = 1000 + (second / 86400 % 2 == 0 ? second / 45 % 7 : 0);
        set_gauge(&worker, "rss_bytes", second == 72 ? 8000000000 : second == 100003 ? 1 : level);
        take_sample(&worker, SECOND);
        if (second % 60 == 0)
            assert_int_equal(
                journal_append(&appender, &name, send_report(&worker), 0, &(struct journal_growth){0}), 0);
    }
    assert_spike_and_dip(directory);
    CLEANUP(report_list_done) struct report_list reports = {0};
    assert_int_equal(journal_read(folder, &name, -1, SIZE_MAX, &reports), 0);
    assert_int_equal(reports.items[1]->steps.count, 0);

    CLEANUP(report_unrefp) struct report *last = NULL;
    assert_int_equal(journal_thin(folder, &name, 0), 0);
    assert_spike_and_dip(directory);
    assert_int_equal(journal_read_latest(folder, &name, &last), 0);
    assert_int_equal(last->steps.count, 1);
    assert_int_equal(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TEST(thinning_to_a_count_drops_what_the_sink_would_before_anything_else) {
    size_t count = DAY / (5 * SECOND), unexpired = 0;
    CLEANUP_FREE int64_t *positions_ms = xcalloc(count, sizeof(*positions_ms));
    for (size_t i = 0; i < count; i++)
        positions_ms[i] = (int64_t)i * 5 * SECOND;
    CLEANUP_FREE bool *roomy = thinning_choose(positions_ms, count, 1000);
    CLEANUP_FREE bool *tight = thinning_choose(positions_ms, count, 32);
    size_t kept = 0, previous = 0;
    for (size_t i = 0; i < count; i++) {
        if (thinning_expiry_ms(i > 0 ? positions_ms[i - 1] : THINNING_FIRST, positions_ms[i]) >=
            positions_ms[count - 1]) {
            assert_true(roomy[i]);
            unexpired++;
        }
        if (tight[i]) {
            assert_in_range(positions_ms[i] - positions_ms[TAKE_VALUE(previous, i)], 0, DAY / 12);
            kept++;
        }
    }
    assert_in_range(unexpired, 500, 600);
    assert_int_equal(kept, 32);
    assert_true(tight[0] && tight[count - 8] && tight[count - 1]);
}

TEST(a_sparkline_rises_from_zero_and_leaves_a_blank_for_no_value) {
    CLEANUP_FREE char *levels = sparkline_draw((double[]){0, 4, NAN, 7}, 4);
    CLEANUP_FREE char *noise = sparkline_draw((double[]){99, 100}, 2);
    CLEANUP_FREE char *huge = sparkline_draw((double[]){-1.7e308, 1.7e308}, 2);
    assert_string_equal(levels, "▁▅ █");
    assert_string_equal(noise, "██");
    assert_string_equal(huge, "▁█");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whichever_reports_are_dropped_each_interval_keeps_its_true_extremes),
        cmocka_unit_test(an_old_spike_keeps_its_height_its_time_and_its_width),
        cmocka_unit_test(a_worker_that_stands_still_holds_no_samples),
        cmocka_unit_test(a_peak_that_no_sample_saw_is_put_before_the_sample_that_found_it),
        cmocka_unit_test(a_gauge_that_comes_and_goes_between_two_reports_leaves_its_value),
        cmocka_unit_test(a_report_of_many_samples_and_series_stays_within_what_readers_accept),
        cmocka_unit_test(an_output_that_falls_behind_still_gets_the_spike),
        cmocka_unit_test(a_spike_of_one_sample_outlives_a_week_of_thinning_in_a_journal_and_then_pruning),
        cmocka_unit_test(thinning_to_a_count_drops_what_the_sink_would_before_anything_else),
        cmocka_unit_test(a_sparkline_rises_from_zero_and_leaves_a_blank_for_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
