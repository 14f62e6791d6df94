/* The rules that a state directory and a sink share. */
#include "tests/unit/unit.h"

#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/query/key_filter.h"
#include "core/query/lost.h"
#include "core/query/run_summary.h"

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)

static struct report *add_attempt(struct report_list *run, const char *worker, const char *attempt,
                                  enum report_state state, int64_t started_ms) {
    struct report *report = report_new();
    report->job = xstrdup("etl");
    report->run_id = xstrdup("night");
    report->worker = xstrdup(worker);
    report->attempt = xstrdup(attempt);
    report->state = state;
    report->started_ms = started_ms;
    report->time_ms = started_ms + 10;
    APPEND(run, report);
    return report;
}

TEST(a_name_passes_all_its_series_and_a_whole_key_only_itself) {
    const struct text_list filter = {(char *[]){"cpu_ns", "gc{runtime=\"jvm\"}"}, 2};
    assert_true(key_filter_passes(&filter, "cpu_ns"));
    assert_true(key_filter_passes(&filter, "cpu_ns{mode=\"user\"}"));
    assert_true(key_filter_passes(&filter, "gc{runtime=\"jvm\"}"));
    assert_false(key_filter_passes(&filter, "cpu_ns_total"));
    assert_false(key_filter_passes(&filter, "gc{runtime=\"go\"}"));
    assert_false(key_filter_passes(&filter, "gc"));
    assert_true(key_filter_passes_note(&filter, "gc"));
    assert_true(key_filter_passes(&(struct text_list){0}, "anything"));
}

TEST(an_attempt_is_lost_after_three_intervals_or_the_minimum) {
    struct report report = {.state = REPORT_RUNNING, .report_interval_ms = 20000};
    assert_true(lost_still_runs(&report, 59999));
    assert_false(lost_still_runs(&report, 60000));
    assert_int_equal(lost_after_ms(&report, 90000), 90000);
    report.report_interval_ms = -1;
    assert_int_equal(lost_after_ms(&report, LOST_MINIMUM_MS), 30000);
    report.report_interval_ms = INT64_MAX;
    assert_true(lost_still_runs(&report, 100 * YEAR_MS));
    assert_int_equal(lost_check(REPORT_EXITED, 0, YEAR_MS), REPORT_EXITED);
}

TEST(a_summary_counts_an_enclosed_attempt_but_not_its_usage) {
    CLEANUP(report_list_done) struct report_list run = {0};
    const char *const names[][2] = {{"a", NULL}, {"b", "a"}, {"c", "c"}, {"d", "elsewhere"}};
    for (int i = 0; i < 4; i++) {
        struct report *report = add_attempt(&run, names[i][0], names[i][0], REPORT_EXITED, 100 + i);
        report->within = xstrdup(names[i][1]);
        series_map_set(&report->measures.counters, "cpu_ns", value_integer(1 << i));
        series_map_set(&report->measures.counters, "app:rows", value_integer(1));
    }
    CLEANUP(run_summary_done) struct run_summary summary = run_summary_of(&run);
    assert_int_equal(summary.attempts, 4);
    assert_int_equal(summary.workers[STANDING_EXITED], 4);
    assert_int_equal(summary.started_ms, 100);
    assert_int_equal(summary.time_ms, 113);
    assert_int_equal(summary.totals.counters.count, 1);
    assert_int_equal(series_map_get(&summary.totals.counters, "cpu_ns")->integer, 1 + 4 + 8);
}

TEST(a_list_of_runs_and_a_list_of_workers_agree_on_how_a_worker_stands) {
    unsigned short seed[3] = {3, 5, 8};
    const int64_t starts_ms[] = {1000, 2000, 3000, clock_wall_ms() + YEAR_MS};
    for (int round = 0; round < 2000; round++) {
        CLEANUP(report_list_done) struct report_list run = {0};
        for (char attempt[] = "a"; attempt[0] <= 'c'; attempt[0]++) {
            enum report_state drawn = (enum report_state)(nrand48(seed) % (REPORT_LOST + 1));
            add_attempt(&run, "w", attempt, drawn, starts_ms[nrand48(seed) % 4]);
        }
        CLEANUP(group_list_done) struct group_list workers = {0};
        group_reports(&run, GROUP_BY_WORKER, &workers);
        CLEANUP(run_summary_done) struct run_summary summary = run_summary_of(&run);
        for (enum standing standing = 0; standing < STANDINGS; standing++)
            assert_int_equal(summary.workers[standing], standing == standing_of(group_latest(workers.items)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_passes_all_its_series_and_a_whole_key_only_itself),
        cmocka_unit_test(an_attempt_is_lost_after_three_intervals_or_the_minimum),
        cmocka_unit_test(a_summary_counts_an_enclosed_attempt_but_not_its_usage),
        cmocka_unit_test(a_list_of_runs_and_a_list_of_workers_agree_on_how_a_worker_stands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
