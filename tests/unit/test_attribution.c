#include "tests/unit/unit.h"

#include "core/analysis/attribution.h"
#include "core/format/json/json.h"

#define RUN(more) \
    "{\"reports\":[{\"job\":\"j\",\"worker\":\"w\",\"attempt\":\"a\",\"seq\":1,\"started_ms\":1,\"time_" \
    "ms\":2," \
    "\"state\":\"exited\"," more "}]}"
#define STEP(name, start_s, length_s, more) \
    "{\"command\":\"" name "\",\"start_ms\":" #start_s "e3,\"elapsed_ms\":" #length_s "e3" more "}"
#define STEPS(length_s, steps) "\"elapsed_ms\":" #length_s "e3,\"steps\":[" steps "]"
#define PROGRAM(name, cpu_s) "{\"program\":\"" name "\",\"cpu_ns\":" #cpu_s "e9}"
#define PROGRAMS(cpu_s, programs) "\"counters\":{\"cpu_ns\":" #cpu_s "e9},\"programs\":[" programs "]"
#define CPU(seconds) ",\"cpu_ns\":" #seconds "e9"
#define PEAK(bytes) "\"footprint_peak_bytes\":" #bytes

static struct run_profile profile_of(const char *document) {
    CLEANUP(report_list_done) struct report_list reports = {0};
    struct error error;
    if (json_read_document(document, strlen(document), &reports, &error) < 0)
        fail_msg("%s", error.text);
    struct run_profile profile = {0};
    run_profile_of_reports(&reports, &profile);
    return profile;
}

static void assert_described(const struct run_profile *before, const char *after, enum profile_figure figure,
                             const char *expected) {
    CLEANUP(run_profile_done) struct run_profile second = profile_of(after);
    struct attribution attribution = attribution_compute(before, &second, figure);
    CLEANUP_FREE char *text = attribution_describe(&attribution);
    assert_string_equal(text ?: "", expected);
}

static void assert_blames(const char *before, const char *after, enum profile_figure figure,
                          const char *expected) {
    CLEANUP(run_profile_done) struct run_profile first = profile_of(before);
    assert_described(&first, after, figure, expected);
}

TEST(a_slower_or_faster_run_is_put_down_to_a_step_and_a_wait) {
    const char *quick = RUN(STEPS(40, STEP("fetch", 0, 10, "") "," STEP(
                                          "train", 10, 30, "")) ",\"counters\":{"
                                                                "\"wall_ns{state=\\\"running\\\"}\":40e9}");
    const char *slow = RUN(STEPS(
        52, STEP("fetch", 0, 21, "") "," STEP(
                "train", 21, 31,
                "")) ",\"counters\":{"
                     "\"wall_ns{state=\\\"running\\\"}\":41e9,\"wall_ns{state=\\\"network\\\"}\":11e9}");
    assert_blames(quick, slow, PROFILE_ELAPSED, "step fetch +11.0 s, time in network +11.0 s");
    assert_blames(slow, quick, PROFILE_ELAPSED, "step fetch -11.0 s, time in network -11.0 s");
    assert_blames(slow, slow, PROFILE_ELAPSED, "");
}

TEST(of_the_steps_of_a_pipeline_the_one_that_worked_more_is_named) {
    assert_blames(RUN(STEPS(10, STEP("cat", 0, 10, CPU(1)) "," STEP("xz", 0, 10, CPU(10)))),
                  RUN(STEPS(20, STEP("cat", 0, 20, CPU(1)) "," STEP("xz", 0, 20, CPU(20)))), PROFILE_ELAPSED,
                  "step xz +10.0 s");
}

TEST(steps_of_one_name_that_overlap_count_their_time_once) {
    assert_blames(RUN(STEPS(10, STEP("cc", 0, 10, ""))),
                  RUN(STEPS(15, STEP("cc", 0, 12, "") "," STEP("cc", 1, 14, ""))), PROFILE_ELAPSED,
                  "step cc +5.00 s");
}

TEST(a_run_without_programs_blames_none) {
    assert_blames(RUN("\"counters\":{\"cpu_ns\":10e9}"), RUN(PROGRAMS(20, PROGRAM("cc1", 20))), PROFILE_CPU,
                  "");
}

TEST(time_that_only_moved_between_a_name_and_a_remainder_is_no_change) {
    const char *unnamed =
        RUN(PROGRAMS(42, PROGRAM("(short-lived children of make)", 40) "," PROGRAM("ld", 2)));
    assert_blames(unnamed, RUN(PROGRAMS(50, PROGRAM("cc1", 40) "," PROGRAM("ld", 10))), PROFILE_CPU,
                  "program ld +8.00 s");
    assert_blames(RUN(PROGRAMS(41, PROGRAM("cc1", 40) "," PROGRAM("ld", 1))), unnamed, PROFILE_CPU,
                  "program ld +1.00 s");
}

TEST(a_step_that_grew_but_stayed_below_the_peak_did_not_raise_it) {
    assert_blames(RUN("\"peaks\":{" PEAK(500) "}," STEPS(
                      2, STEP("a", 0, 1, "," PEAK(100)) "," STEP("b", 1, 1, "," PEAK(500)))),
                  RUN("\"peaks\":{" PEAK(550) "}," STEPS(
                      2, STEP("a", 0, 1, "," PEAK(400)) "," STEP("b", 1, 1, "," PEAK(550)))),
                  PROFILE_MEMORY, "step b +50 B");
}

TEST(one_odd_run_does_not_move_the_median) {
    struct run_profile runs[] = {
        profile_of(RUN(PROGRAMS(10, PROGRAM("a", 10)))),
        profile_of(RUN(PROGRAMS(90, PROGRAM("a", 40) "," PROGRAM("b", 50)))),
        profile_of(RUN(PROGRAMS(11, PROGRAM("a", 11)))),
    };
    CLEANUP(run_profile_done) struct run_profile usual = {0};
    run_profile_median(runs, ELEMENTSOF(runs), &usual);
    FOREACH (run, runs, ELEMENTSOF(runs))
        run_profile_done(run);
    assert_described(&usual, RUN(PROGRAMS(16, PROGRAM("a", 11) "," PROGRAM("b", 5))), PROFILE_CPU,
                     "program b +5.00 s");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slower_or_faster_run_is_put_down_to_a_step_and_a_wait),
        cmocka_unit_test(of_the_steps_of_a_pipeline_the_one_that_worked_more_is_named),
        cmocka_unit_test(steps_of_one_name_that_overlap_count_their_time_once),
        cmocka_unit_test(a_run_without_programs_blames_none),
        cmocka_unit_test(time_that_only_moved_between_a_name_and_a_remainder_is_no_change),
        cmocka_unit_test(a_step_that_grew_but_stayed_below_the_peak_did_not_raise_it),
        cmocka_unit_test(one_odd_run_does_not_move_the_median),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
