#include "tests/unit/unit.h"

#include "core/analysis/totals.h"
#include "core/base/file.h"
#include "core/format/json/lists.h"
#include "core/format/json/parts.h"
#include "core/format/text/exit_summary.h"

#define SAMPLE "tests/data/sink/document-1.json"
#define HEAD "\"job\":\"j\",\"worker\":\"w\",\"attempt\":\"a\",\"seq\":1,\"started_ms\":1,\"time_ms\":2"
#define RUNNING(more) "{" HEAD ",\"state\":\"running\"," more "}"
#define EXITED(more) "{" HEAD ",\"state\":\"exited\"," more "}"
#define DOCUMENT(reports) "{\"reports\":[" reports "]}"

static struct buffer read_sample(void) {
    struct buffer text = {0};
    assert_int_equal(file_read(SAMPLE, SIZE_MAX / 2, &text), 0);
    return text;
}

static struct report_list parse(const char *text) {
    struct report_list reports = {0};
    struct error error;
    if (json_read_document(text, strlen(text), &reports, &error) < 0)
        fail_msg("%s", error.text);
    return reports;
}

static void assert_writes_as(const char *text, const char *expected) {
    CLEANUP(report_list_done) struct report_list reports = parse(text);
    CLEANUP(buffer_done) struct buffer written = {0};
    json_open_document(&reports, &written);
    buffer_puts(&written, "}\n");
    json_auto_t *got = json_loads(written.data, 0, NULL), *wanted = json_loads(expected, 0, NULL);
    if (!json_equal(got, wanted))
        fail_msg("wrote %s", written.data);
}

TEST(a_document_of_format_1_keeps_every_field) {
    CLEANUP(buffer_done) struct buffer sample = read_sample();
    assert_writes_as(sample.data, sample.data);
}

TEST(a_dump_saved_on_windows_reads_as_a_clean_one) {
    CLEANUP(buffer_done) struct buffer sample = read_sample(), saved = {0};
    buffer_puts(&saved, "\xef\xbb\xbf");
    FOREACH (byte, sample.data, sample.length) {
        if (*byte == '\n')
            buffer_putc(&saved, '\r');
        buffer_putc(&saved, *byte);
    }
    assert_writes_as(saved.data, sample.data);
}

TEST(a_dump_cut_anywhere_is_called_truncated) {
    CLEANUP(buffer_done) struct buffer sample = read_sample();
    for (size_t length = 1; length < sample.length - 1; length++) {
        struct report_list reports = {0};
        struct error error;
        assert_int_equal(json_read_document(sample.data, length, &reports, &error), -EINVAL);
        assert_contains(error.text, "truncated");
        assert_int_equal(reports.count, 0);
    }
}

TEST(a_foreign_or_newer_file_is_named_as_such) {
    static const char *const cases[][2] = {
        {"\xff\xfe{", "UTF-8"},
        {"[1]", "not a proctally document"},
        {"{\"name\":\"x\"}", "no \"reports\" array"},
        {"{\"format\":2,\"reports\":[7]}", "newer"},
        {DOCUMENT("") "{}", "not valid JSON"},
        {DOCUMENT(RUNNING("\"x\":1") ","), "stray"},
        {DOCUMENT(RUNNING("\"x\":1") ",\n\n{\nx}"), "report 1: line 4"},
        {"{\"reports\":[\n\n{}],\nx}", "line 4"},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        struct report_list reports = {0};
        struct error error;
        assert_true(json_read_document(cases[i][0], strlen(cases[i][0]), &reports, &error) < 0);
        assert_contains(error.text, cases[i][1]);
        assert_int_equal(reports.count, 0);
    }
}

TEST(what_a_lenient_parser_would_pass_is_refused) {
    static const char *const cases[] = {
        DOCUMENT(RUNNING("\"x\":\v1")),          DOCUMENT(RUNNING("\"x\":\"\\ud800\"")),
        DOCUMENT(RUNNING("\"x\":\"\\uDC00\"")),  DOCUMENT(RUNNING("\"x\":\"\xc0\x80\"")),
        DOCUMENT(RUNNING("\"\xed\xa0\x80\":1")), DOCUMENT(RUNNING("\"x\\u0000\":1")),
        DOCUMENT(RUNNING("\"x\":1e999")),        DOCUMENT(RUNNING("\"x\":{\"a\":1,\"b\":2,\"\\u0061\":3}")),
        DOCUMENT(RUNNING("\"seq\":2")),          DOCUMENT(RUNNING("\"x\":1") " \"y\""),
        DOCUMENT(RUNNING("\"x\":1") "tru"),
    };
    FOREACH (text, cases, ELEMENTSOF(cases)) {
        struct report_list reports = {0};
        struct error error;
        assert_int_equal(json_read_document(*text, strlen(*text), &reports, &error), -EINVAL);
        assert_contains(error.text, "not valid JSON");
    }
    CLEANUP(report_list_done)
    struct report_list pair = parse(DOCUMENT(RUNNING("\"host\":\"\\ud83d\\ude00\"")));
    assert_string_equal(pair.items[0]->host, "\xf0\x9f\x98\x80");
}

TEST(unknown_fields_and_nulls_are_passed_over) {
    CLEANUP(report_list_done)
    struct report_list reports = parse("{\"x\":{\"reports\":[1]},\"y\":\"]\\\"\",\"reports\":[" RUNNING(
        "\"z\":[{}],\"host\":null,\"counters\":{\"a\":null,\"b\":1e3}") "]}");
    const struct series_map *counters = &reports.items[0]->measures.counters;
    assert_null(reports.items[0]->host);
    assert_int_equal(counters->count, 1);
    assert_int_equal(series_map_get(counters, "b")->integer, 1000);
}

TEST(a_summary_without_a_sketch_has_no_quantiles) {
    CLEANUP(report_list_done)
    struct report_list reports =
        parse(DOCUMENT(RUNNING("\"summaries\":{\"s\":{\"count\":2,\"sum\":3,\"quantiles\":{\"0.5\":1}}}")));
    CLEANUP(buffer_done) struct buffer written = {0};
    json_write_report(reports.items[0], &written);
    assert_contains(written.data, "\"s\":{\"count\":2,\"sum\":3}");
}

TEST(bytes_that_are_not_utf8_are_written_as_valid_json) {
    CLEANUP(report_list_done) struct report_list reports = parse(DOCUMENT(RUNNING("\"x\":1")));
    xreplace(&reports.items[0]->host, "a\xff\xc3\"\n<");
    CLEANUP(buffer_done) struct buffer written = {0};
    json_write_report(reports.items[0], &written);
    json_auto_t *object = json_loads(written.data, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(object, "host")), "a?\?\"\n<");
}

/* Returns the keys under `approximate`, parted by spaces. */
static char *flagged(const char *document) {
    CLEANUP(report_list_done) struct report_list reports = parse(document);
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(&reports, &totals);
    struct buffer keys = {0};
    FOREACH (entry, totals.approximate.items, totals.approximate.count)
        buffer_printf(&keys, keys.length ? " %s" : "%s", entry->key);
    return buffer_take(&keys);
}

#define MEASURED \
    RUNNING("\"counters\":{\"cpu_ns\":1,\"io_read_bytes\":1,\"disk_read_bytes\":1,\"app:x\":1," \
            "\"gc_pauses{runtime=\\\"jvm\\\"}\":1,\"fs_read_ops{source=\\\"app\\\"}\":1}," \
            "\"gauges\":{\"rss_bytes\":1},\"summaries\":{\"s\":{\"count\":1,\"sum\":0,\"sketch\":[[0,1]]}}")

TEST(totals_name_what_is_not_exact_and_nothing_else) {
    static const char *const cases[][2] = {
        {DOCUMENT(MEASURED "," RUNNING("\"unavailable\":{\"fs\":\"off\"}")), ""},
        {DOCUMENT(MEASURED "," RUNNING("\"unavailable\":{\"io\":\"no\"}")), "disk_read_bytes io_read_bytes"},
        {DOCUMENT(MEASURED "," RUNNING("\"unavailable\":{\"jvm\":\"no\"}")), "gc_pauses{runtime=\"jvm\"}"},
        {DOCUMENT(MEASURED "," RUNNING("\"unavailable\":{\"rss_bytes\":\"no\"}")), "rss_bytes"},
        {DOCUMENT(MEASURED "," EXITED("\"unavailable\":{\"rss_bytes\":\"no\"}")), ""},
        {DOCUMENT(MEASURED "," EXITED("\"approximate\":{\"cpu_ns\":\"low\"}")), "cpu_ns"},
        {DOCUMENT(MEASURED "," EXITED("\"summaries\":{\"s\":{\"count\":1,\"sum\":1}}")), "s"},
        {DOCUMENT(RUNNING("\"gauges\":{\"g\":1e308}") "," RUNNING("\"gauges\":{\"g\":1e308}")), "g"},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        CLEANUP_FREE char *keys = flagged(cases[i][0]);
        assert_string_equal(keys, cases[i][1]);
    }
}

TEST(a_sum_that_only_passes_the_limit_on_its_way_is_exact) {
    CLEANUP(report_list_done)
    struct report_list reports = parse(DOCUMENT(RUNNING("\"gauges\":{\"g\":9223372036854775807}") "," RUNNING(
        "\"gauges\":{\"g\":5}") "," RUNNING("\"gauges\":{\"g\":-6}")));
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(&reports, &totals);
    assert_int_equal(series_map_get(&totals.gauges, "g")->integer, INT64_MAX - 1);
    assert_int_equal(totals.approximate.count, 0);
}

TEST(lists_of_jobs_and_of_history_read_back) {
    static const char jobs_text[] =
        "{\"format\":1,\"jobs\":[\n{\"job\":\"j\",\"run_id\":\"r\",\"workers\":{\"running\":1,\"exited\":2,"
        "\"failed\":8,\"detached\":3,\"lost\":4},\"attempts\":19,\"started_ms\":5,\"time_ms\":6,"
        "\"totals\":{\"counters\":{\"cpu_ns\":7},\"gauges\":{},\"peaks\":{},\"summaries\":{}}}\n],\"next\":"
        "\"1-0\"}\n";
    static const char lines_text[] =
        "{\"format\":1,\"lines\":[\n{\"worker\":\"w\",\"attempt\":\"a\",\"key\":\"k\","
        "\"points\":[[1,2,3],[4,5,6.5]]}\n]}\n";
    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    CLEANUP(history_done) struct history history = {0};
    CLEANUP_FREE char *next_jobs = NULL, *next_lines = NULL;
    CLEANUP(buffer_done) struct buffer written = {0};
    assert_int_equal(json_read_jobs(jobs_text, strlen(jobs_text), &jobs, &next_jobs, NULL), 0);
    json_write_jobs(&jobs, next_jobs, &written);
    assert_string_equal(written.data, jobs_text);

    buffer_truncate(&written, 0);
    assert_int_equal(json_read_history(lines_text, strlen(lines_text), &history, &next_lines, NULL), 0);
    json_write_history(&history, next_lines, &written);
    assert_string_equal(written.data, lines_text);
}

TEST(a_short_summary_keeps_the_busiest_filesystems) {
    CLEANUP(report_list_done) struct report_list reports = parse(DOCUMENT(EXITED("\"host\":\"h\"")));
    CLEANUP(buffer_done) struct buffer text = {0};
    FOREACH (report, reports.items, reports.count) {
        for (int i = 0; i < 10; i++) {
            CLEANUP_FREE char *key = xasprintf("fs_read_bytes{scheme=\"fs%d\"}", i);
            series_map_set(&(*report)->measures.counters, key, value_integer(i == 0 ? 100 : 10 + i));
        }
        exit_summary_write(*report, NULL, &text);
    }
    const char *written = text.data ?: "";
    assert_contains(written, "fs0: read 100 B\n           fs9: read 19 B");
    assert_contains(written, "fs8: read 18 B\n           and 7 more");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_document_of_format_1_keeps_every_field),
        cmocka_unit_test(a_dump_saved_on_windows_reads_as_a_clean_one),
        cmocka_unit_test(a_dump_cut_anywhere_is_called_truncated),
        cmocka_unit_test(a_foreign_or_newer_file_is_named_as_such),
        cmocka_unit_test(what_a_lenient_parser_would_pass_is_refused),
        cmocka_unit_test(unknown_fields_and_nulls_are_passed_over),
        cmocka_unit_test(a_summary_without_a_sketch_has_no_quantiles),
        cmocka_unit_test(bytes_that_are_not_utf8_are_written_as_valid_json),
        cmocka_unit_test(totals_name_what_is_not_exact_and_nothing_else),
        cmocka_unit_test(a_sum_that_only_passes_the_limit_on_its_way_is_exact),
        cmocka_unit_test(lists_of_jobs_and_of_history_read_back),
        cmocka_unit_test(a_short_summary_keeps_the_busiest_filesystems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
