/* A document that is accepted is JSON to jansson as a whole, with the same number of reports. Written out,
 * it reads back, and then writes the same again, with the same totals. */
#include "core/analysis/totals.h"
#include "core/base/text.h"
#include "core/format/json/lists.h"
#include "core/format/json/parts.h"
#include "core/format/json/runs.h"
#include "core/format/json/usage.h"
#include "core/format/text/runs_table.h"
#include "core/format/text/usage_text.h"
#include "tests/fuzz/fuzz.h"

static void require_same_as_whole(const char *text, size_t size, size_t count) {
    const char *start = memchr(text, '{', size); /* past a byte-order mark */
    /* Integers saturate, so here they are reals. Only one of over 308 digits is then beyond jansson. */
    json_error_t problem;
    json_auto_t *whole = json_loadb(start, size - (size_t)(start - text), JSON_DECODE_INT_AS_REAL, &problem);
    REQUIRE(whole ? json_array_size(json_object_get(whole, "reports")) == count
                  : json_error_code(&problem) == json_error_numeric_overflow);
}

/* Text must give the report, or the refusal, that jansson's tree of it gives. */
static void require_same_as_tree(const char *text, size_t size) {
    json_error_t problem;
    json_auto_t *tree = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (!tree && json_error_code(&problem) == json_error_numeric_overflow)
        return;
    CLEANUP(report_unrefp) struct report *parsed = NULL, *read = NULL;
    struct error of_text = {""}, of_tree = {""};
    int r = json_parse_report(text, size, 1, &parsed, &of_text);
    if (!tree) {
        REQUIRE(r == -EINVAL && strstr(of_text.text, "not valid JSON"));
        return;
    }
    REQUIRE(r == json_read_report(tree, &read, &of_tree) && text_equal(of_text.text, of_tree.text));
    if (r < 0)
        return;
    CLEANUP(buffer_done) struct buffer first = {0}, second = {0};
    json_write_report(parsed, &first);
    json_write_report(read, &second);
    REQUIRE(text_equal(first.data, second.data));
}

static void append_totals(const struct report_list *reports, struct buffer *out) {
    CLEANUP(measures_done) struct measures totals = {0};
    totals_compute(reports, &totals);
    json_write_totals(&totals, out);
}

static void require_stable(const struct report_list *reports) {
    CLEANUP(buffer_done) struct buffer first = {0}, second = {0};
    CLEANUP(report_list_done) struct report_list read = {0};
    CLEANUP_FREE char *next = NULL;
    json_open_document(reports, &first);
    buffer_puts(&first, "}\n");
    REQUIRE(json_read_page(first.data, first.length, &read, &next, NULL) == 0);
    json_open_document(&read, &second);
    buffer_puts(&second, "}\n");
    append_totals(reports, &first);
    append_totals(&read, &second);
    REQUIRE(text_equal(first.data, second.data));
}

/* A sink's reply may hold any figures, and the reader then does arithmetic on them. */
static void show_runs(const char *text, size_t size) {
    CLEANUP(run_page_done) struct run_page page = {0};
    CLEANUP(usage_table_done) struct usage_table table = {0};
    CLEANUP(buffer_done) struct buffer out = {0};
    CLEANUP_FREE char *next = NULL;
    if (json_read_runs(text, size, &page, NULL) == 0) {
        json_write_runs(&page, &out);
        runs_write_table(&page.runs, false, &out);
        runs_write_csv(&page.runs, &out);
    }
    if (json_read_usage(text, size, &table, &next, NULL) == 0) {
        usage_write_table(&table, &(struct usage_query){.by = "user"}, SIZE_MAX, &out);
        usage_write_csv(&table, &out);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    CLEANUP(json_document_done) struct json_document document = {0};
    json_document_open(text, size, SIZE_MAX, &document, NULL);
    FOREACH (span, document.items, document.count)
        require_same_as_tree(span->text, span->length);
    require_same_as_tree(text, size);

    CLEANUP(report_list_done) struct report_list reports = {0};
    struct error error = {""};
    if (json_read_document(text, size, &reports, &error) == 0) {
        require_same_as_whole(text, size, reports.count);
        require_stable(&reports);
        return 0;
    }
    REQUIRE(error.text[0] && reports.count == 0);

    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    CLEANUP_FREE char *next_jobs = NULL, *next_lines = NULL;
    json_read_jobs(text, size, &jobs, &next_jobs, &error);
    json_read_history(text, size, &history, &next_lines, &error);
    show_runs(text, size);
    return 0;
}
