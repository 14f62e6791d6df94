/* The worker library, as its own process sees it through readers. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/macros.h"
#include "tests/unit/unit.h"
#include "worker/proctally.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define READER CLEANUP(proctally_reader_freep) proctally_reader *

DEFINE_CLEANUP(proctally_reader *, proctally_reader_free)

static double value_of(const char *name, const char *const *labels) {
    READER reader = proctally_reader_new(name, labels);
    assert_non_null(reader);
    return proctally_reader_value(reader);
}

TEST(the_same_labels_in_any_order_give_the_same_handle) {
    proctally_counter *counter = proctally_counter_get("order", LABELS("a", "1", "b", "2"));
    assert_non_null(counter);
    assert_ptr_equal(counter, proctally_counter_get("order", LABELS("b", "2", "empty", "", "a", "1")));
    assert_ptr_not_equal(counter, proctally_counter_get("order", LABELS("a", "1\",b=\"2")));
    assert_ptr_equal(proctally_cache_get("order", NULL, NULL), proctally_cache_get("order", "memory", ""));
}

TEST(bad_names_and_labels_are_refused) {
    char huge[2000] = "";
    memset(huge, 'x', sizeof(huge) - 1);
    const char *names[] = {NULL, "", "9lives", "two words", "a{b=\"c\"}", huge};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        assert_true(!proctally_counter_get(names[i], NULL) && errno == EINVAL);
    const char *const *labels[] = {LABELS("job", "x"), LABELS("__a", "x"),         LABELS("a:b", "x"),
                                   LABELS("odd"),      LABELS("a", "1", "a", "2"), LABELS("a", huge)};
    for (size_t i = 0; i < ELEMENTSOF(labels); i++)
        assert_true(!proctally_gauge_get("fine", labels[i]) && errno == EINVAL);
    assert_true(!proctally_scheme_get_from("ext4", "kernel") && errno == EINVAL);
}

TEST(a_name_has_one_kind) {
    assert_non_null(proctally_counter_get("kind", LABELS("a", "1")));
    assert_true(!proctally_gauge_get("kind", LABELS("a", "2")) && errno == EEXIST);
}

TEST(null_handles_are_ignored) {
    proctally_counter_add(NULL, 1);
    proctally_gauge_set(NULL, 1);
    proctally_gauge_add(NULL, 1);
    proctally_summary_observe(NULL, 1);
    proctally_cache_hit(NULL, 1);
    proctally_scheme_read(NULL, 1, 1);
    proctally_runtime_heap(NULL, 1, 1, 1);
    proctally_reader_reset(NULL);
    assert_true(proctally_reader_value(NULL) == 0);
}

TEST(counters_saturate) {
    proctally_counter *counter = proctally_counter_get("full", NULL);
    const uint64_t amounts[] = {INT64_MAX - 1, 1, 1, UINT32_MAX, UINT64_MAX, UINT64_MAX, 5};
    for (size_t i = 0; i < ELEMENTSOF(amounts); i++) {
        proctally_counter_add(counter, amounts[i]);
        assert_true(value_of("full", NULL) == 0x1p63);
    }
}

TEST(a_reader_gives_value_and_change_and_resets_only_itself) {
    READER reader = proctally_reader_new("late", NULL);
    assert_true(proctally_reader_value(reader) == 0);
    proctally_counter *counter = proctally_counter_get("late", NULL);
    proctally_counter_add(counter, 5);
    assert_true(proctally_reader_change(reader) == 5);
    assert_true(proctally_reader_change(reader) == 0);
    proctally_reader_reset(reader);
    proctally_counter_add(counter, 2);
    assert_true(proctally_reader_value(reader) == 2);
    assert_true(value_of("late", NULL) == 7);
}

TEST(a_reader_sees_gauges_summaries_and_caches) {
    proctally_gauge_add(proctally_gauge_get("level", NULL), -1.5);
    assert_true(value_of("level", NULL) == -1.5);

    const double values[] = {0, -0.0, 5e-324, 1e308, -3, NAN, INFINITY};
    for (size_t i = 0; i < ELEMENTSOF(values); i++)
        proctally_summary_observe(proctally_summary_get("spread", NULL), values[i]);
    assert_true(value_of("spread", NULL) == 5);

    proctally_cache_miss(proctally_cache_get("c", "memory", NULL));
    proctally_cache_evicted_hit(proctally_cache_get("c", "disk", "row"), 40);
    assert_true(value_of("cache_misses", LABELS("cache", "c")) == 2);
    assert_true(value_of("cache_missed_ns", LABELS("cache", "c")) == 40);
}

static void in_child(bool (*check)(void *), void *argument) {
    pid_t child = fork();
    if (child == 0)
        _exit(!check(argument));
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
}

static bool starts_from_zero(void *reader) {
    proctally_counter_add(proctally_counter_get("forked", NULL), 3);
    return proctally_reader_value(reader) == 3;
}

TEST(a_forked_child_counts_apart_from_its_parent) {
    READER reader = proctally_reader_new("forked", NULL);
    proctally_counter_add(proctally_counter_get("forked", NULL), 10);
    proctally_reader_reset(reader);
    in_child(starts_from_zero, reader);
    assert_true(value_of("forked", NULL) == 10);
}

static bool fills_up(UNUSED void *unused) {
    int made = 0;
    for (char name[16]; snprintf(name, sizeof(name), "n%d", made), proctally_counter_get(name, NULL);)
        made++;
    return errno == E2BIG && made > 8000 && made <= 8192 && proctally_counter_get("n0", NULL);
}

TEST(past_the_limit_only_new_series_are_refused) {
    in_child(fills_up, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_labels_in_any_order_give_the_same_handle),
        cmocka_unit_test(bad_names_and_labels_are_refused),
        cmocka_unit_test(a_name_has_one_kind),
        cmocka_unit_test(null_handles_are_ignored),
        cmocka_unit_test(counters_saturate),
        cmocka_unit_test(a_reader_gives_value_and_change_and_resets_only_itself),
        cmocka_unit_test(a_reader_sees_gauges_summaries_and_caches),
        cmocka_unit_test(a_forked_child_counts_apart_from_its_parent),
        cmocka_unit_test(past_the_limit_only_new_series_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
