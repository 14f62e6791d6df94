#include "collectors/plugin/exposition.h"
#include "core/base/cleanup.h"
#include "tests/unit/unit.h"

#define PARSED CLEANUP(exposition_done) struct exposition

static struct exposition parse(const char *text) {
    CLEANUP_FREE char *copy = xstrdup(text);
    struct exposition result = {0};
    assert_int_equal(exposition_parse(copy, strlen(copy), &result, NULL), 0);
    return result;
}

static void assert_series(const struct series_map *map, const char *expected) {
    CLEANUP(buffer_done) struct buffer text = {0};
    buffer_puts(&text, "");
    FOREACH (series, map->items, map->count) {
        buffer_printf(&text, "%s=", series->key);
        value_format(series->value, &text);
        buffer_putc(&text, ' ');
    }
    assert_string_equal(text.data, expected);
}

TEST(types_decide_between_counter_and_gauge) {
    PARSED result =
        parse("# HELP a One\\nline \\\\ more.\n# TYPE a counter\na 9007199254740993 1798200000000\n"
              "# TYPE b_total gauge\nb_total -1.5\nc 1e3\nd_total 2\ne NaN\nf +Inf\n");
    assert_series(&result.counters, "app:a=9007199254740993 app:d_total=2 ");
    assert_series(&result.gauges, "app:b_total=-1.5 app:c=1000 ");
    assert_string_equal(text_map_get(&result.help, "app:a"), "One\nline \\ more.");
    assert_null(result.complaint);
}

TEST(histograms_and_summaries_pass_as_their_counters) {
    PARSED result =
        parse("# TYPE h histogram\nh_bucket{le=\"1\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_sum 4.5\nh_count 3\n"
              "# TYPE s summary\ns{quantile=\"0.5\"} 1\ns_sum 2\ns_count 1\n");
    assert_series(&result.counters, "app:h_bucket{le=\"+Inf\"}=3 app:h_bucket{le=\"1\"}=2 app:h_count=3 "
                                    "app:h_sum=4.5 app:s_count=1 app:s_sum=2 ");
    assert_series(&result.gauges, "");
}

TEST(labels_are_sorted_escaped_and_renamed) {
    PARSED result = parse("a { z = \"}\\\"\\n\\\\\" , job=\"j\",e=\"\",u=\"\xff\", } 1\n");
    assert_series(&result.gauges, "app:a{exported_job=\"j\",u=\"?\",z=\"}\\\"\\n\\\\\"}=1 ");
}

TEST(a_file_from_windows_reads_as_a_clean_one) {
    PARSED result = parse("\xef\xbb\xbf# TYPE a counter \r\n\r\n  a\t1 \r\nb 2");
    assert_series(&result.counters, "app:a=1 ");
    assert_series(&result.gauges, "app:b=2 ");
    assert_null(result.complaint);
}

TEST(a_bad_line_is_named_and_costs_only_itself) {
    const char *lines[] = {"b",   "b one",      "9b 1", "b{c} 1", "b{c=\"d} 1", "b{c=\"\",c=\"\"} 1",
                           "a 5", "b_total -1", "{} 1"};
    FOREACH (line, lines, ELEMENTSOF(lines)) {
        CLEANUP_FREE char *text = xasprintf("a 1\n%s\nz 2\n", *line);
        PARSED result = parse(text);
        assert_series(&result.gauges, "app:a=1 app:z=2 ");
        assert_contains(result.complaint, "line 2");
    }
}

TEST(go_series_take_the_common_names) {
    PARSED result =
        parse("# TYPE go_gc_duration_seconds summary\ngo_gc_duration_seconds{quantile=\"1\"} 0.1\n"
              "go_gc_duration_seconds_sum 0.25\ngo_gc_duration_seconds_count 4\ngo_goroutines 8\n"
              "go_memstats_heap_alloc_bytes 1e+06\ngo_memstats_heap_sys_bytes 4e+06\n"
              "go_memstats_heap_released_bytes 1e+06\ngo_gc_gomemlimit_bytes 9.223372036854776e+18\n");
    assert_series(&result.counters, "gc_pause_ns{runtime=\"go\"}=250000000 gc_pauses{runtime=\"go\"}=4 ");
    assert_series(&result.gauges, "app:go_goroutines=8 heap_committed_bytes{runtime=\"go\"}=3000000 "
                                  "heap_used_bytes{runtime=\"go\"}=1000000 ");
}

TEST(too_many_series_are_refused) {
    CLEANUP(buffer_done) struct buffer text = {0};
    for (int i = 0; i <= EXPOSITION_SERIES_MAX; i++)
        buffer_printf(&text, "a{n=\"%05d\"} 1\n", i);
    PARSED result = {0};
    assert_int_equal(exposition_parse(text.data, text.length, &result, NULL), -E2BIG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_decide_between_counter_and_gauge),
        cmocka_unit_test(histograms_and_summaries_pass_as_their_counters),
        cmocka_unit_test(labels_are_sorted_escaped_and_renamed),
        cmocka_unit_test(a_file_from_windows_reads_as_a_clean_one),
        cmocka_unit_test(a_bad_line_is_named_and_costs_only_itself),
        cmocka_unit_test(go_series_take_the_common_names),
        cmocka_unit_test(too_many_series_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
