#include "tests/unit/unit.h"

#include <math.h>

#include "core/base/text.h"
#include "core/model/key.h"
#include "core/model/report.h"

TEST(keys_sort_their_labels_and_keep_escapes) {
    CLEANUP_FREE char *key = NULL;
    assert_int_equal(key_normalize("app:x{b=\"q\\\"\\\\\\n\",e=\"\",a=\"}\",}", &key, NULL), 0);
    assert_string_equal(key, "app:x{a=\"}\",b=\"q\\\"\\\\\\n\"}");
    CLEANUP_FREE char *value = key_label(key, "b");
    assert_string_equal(value, "q\"\\\n");
}

TEST(bad_keys_are_refused_with_their_cause) {
    static const char *const cases[][2] = {
        {"", "name"},
        {"9x", "name"},
        {"x y", "name"},
        {"x{a=1}", "quoted"},
        {"x{a=\"1", "closing quote"},
        {"x{a=\"\\t\"}", "must come before"},
        {"x{a=\"1\"", "end with }"},
        {"x{a=\"1\"}y", "end with }"},
        {"x{a=\"1\",a=\"2\"}", "twice"},
        {"x{job=\"1\"}", "reserved"},
        {"x{__a=\"1\"}", "cannot name"},
        {"x{a=\"\xff\"}", "UTF-8"},
    };
    FOREACH (row, cases, ELEMENTSOF(cases)) {
        CLEANUP(key_done) struct key key = {0};
        struct error error;
        assert_true(key_parse((*row)[0], &key, &error) < 0);
        assert_contains(error.text, (*row)[1]);
    }
}

TEST(a_built_key_is_valid_whatever_its_values_hold) {
    CLEANUP_FREE char *key = key_build("x", "z", "\xc0\xaf\xed\xa0\x80", "a", "caf\xc3\xa9\"", NULL);
    assert_string_equal(key, "x{a=\"caf\xc3\xa9\\\"\",z=\"?????\"}");
}

TEST(control_characters_are_not_printable) {
    char text[] = "a\x1b[2J\xc2\x9b\xc3\xa9";
    assert_string_equal(text_make_printable(text), "a?[2J??\xc3\xa9");
}

TEST(integers_stay_exact_and_saturate) {
    CLEANUP(series_map_done) struct series_map map = {0};
    series_map_add(&map, "n", value_integer(INT64_MAX - 2));
    series_map_add(&map, "n", value_integer(1));
    assert_true(series_map_get(&map, "n")->integer == INT64_MAX - 1);
    series_map_add(&map, "n", value_integer(5));
    assert_true(series_map_get(&map, "n")->integer == INT64_MAX);
    assert_null(series_map_get(&map, "absent"));
}

TEST(merged_quantiles_are_within_one_percent) {
    CLEANUP(sketch_done) struct sketch odd = {0}, even = {0};
    for (int i = 10000; i > 0; i--)
        sketch_observe(i % 2 ? &odd : &even, i * 1e-3);
    sketch_observe(&odd, NAN);
    sketch_merge(&odd, &even);
    assert_int_equal(odd.total, 10000);
    FOREACH (quantile, sketch_quantiles, SKETCH_QUANTILES) {
        double found = 0;
        assert_true(sketch_quantile(&odd, quantile->rank, &found));
        assert_true(fabs(found / (quantile->rank * 10) - 1) < 0.01);
    }
    sketch_subtract(&odd, &even);
    assert_int_equal(odd.total, 5000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_their_labels_and_keep_escapes),
        cmocka_unit_test(bad_keys_are_refused_with_their_cause),
        cmocka_unit_test(a_built_key_is_valid_whatever_its_values_hold),
        cmocka_unit_test(control_characters_are_not_printable),
        cmocka_unit_test(integers_stay_exact_and_saturate),
        cmocka_unit_test(merged_quantiles_are_within_one_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
