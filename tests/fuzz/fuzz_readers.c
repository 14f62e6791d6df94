/* Whatever a valid document holds, every analysis and format copes with it: JSON parses, text for people has
 * no control characters, and no Prometheus series appears twice. */
#include "agent/top/activity.h"
#include "core/analysis/comparison.h"
#include "core/analysis/group.h"
#include "core/analysis/request.h"
#include "core/base/text.h"
#include "core/format/breakdown.h"
#include "core/format/history_points.h"
#include "core/format/html/view.h"
#include "core/format/json/findings.h"
#include "core/format/json/json.h"
#include "core/format/prometheus/prometheus.h"
#include "core/format/text/advice.h"
#include "core/format/text/causes.h"
#include "core/format/text/csv.h"
#include "core/format/text/exit_summary.h"
#include "core/format/text/hadoop.h"
#include "core/format/text/history_table.h"
#include "core/format/text/report_table.h"
#include "core/model/key.h"
#include "core/query/history_lines.h"
#include "tests/fuzz/fuzz.h"

static void require_printable(struct buffer *text) {
    for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));) {
        CLEANUP_FREE char *clean = text_make_printable(xstrdup(line));
        REQUIRE(text_equal(line, clean));
    }
    buffer_truncate(text, 0);
}

static void require_json(struct buffer *text) {
    json_auto_t *parsed = json_loadb(text->data, text->length, JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(parsed);
    buffer_truncate(text, 0);
}

static void require_distinct_series(const struct report_list *reports) {
    CLEANUP(prometheus_walk_freep)
    struct prometheus_walk *walk = prometheus_walk_new(reports, PROMETHEUS_LAST_GAUGES);
    CLEANUP(text_map_done) struct text_map seen = {0};
    for (const struct prometheus_sample *sample; (sample = prometheus_walk_next(walk));) {
        CLEANUP(buffer_done) struct buffer key = {0};
        for (size_t i = 1; i < sample->labels.count; i++)
            REQUIRE(strcmp(sample->labels.items[i - 1].key, sample->labels.items[i].key) < 0);
        key_format(sample->name, &sample->labels, &key);
        REQUIRE(!text_map_get(&seen, key.data));
        text_map_set(&seen, key.data, "");
    }
}

static const struct history *no_history(UNUSED struct chart_source *source, UNUSED const char *worker,
                                        UNUSED const struct text_list *keys) {
    static const struct history empty;
    return &empty;
}

static void write_breakdowns(const struct report_list *reports) {
    CLEANUP(buffer_done) struct buffer text = {0};
    for (enum breakdown_kind by = BY_WORKER; by <= BY_SCHEME; by++) {
        breakdown_write_table(reports, by, &text);
        breakdown_write_records(reports, by, RECORDS_CSV, &text);
        require_printable(&text);
        breakdown_write_records(reports, by, RECORDS_JSON, &text);
        require_json(&text);
    }
    CLEANUP(run_profile_done) struct run_profile first = {0}, all = {0};
    run_profile_of_reports(&(struct report_list){reports->items, 1}, &first);
    run_profile_of_reports(reports, &all);
    CLEANUP(grid_freep) struct grid *causes = causes_grid(&first, &all);
    if (causes)
        grid_write(causes, &text);
    activity_write(reports->items[reports->count - 1], reports->items[0], &text);
    require_printable(&text);
}

/* The reports are taken as those of one attempt, and every other one is thinned out. */
static void write_history(const struct report_list *reports) {
    const struct report *last = reports->items[reports->count - 1];
    CLEANUP(history_done) struct history history = {.wants_samples = true};
    CLEANUP(history_lines_done) struct history_lines lines = {&history, last->worker, last->attempt};
    for (size_t i = 0; i < reports->count; i += 2) {
        CLEANUP(sample_map_done) struct sample_map carried = {0};
        struct moment heir = moment_of(reports->items[i]);
        if (i > 0)
            extremes_carry(&carried, moment_of(reports->items[i - 1]), heir.elapsed_ms);
        extremes_reduce(&carried, i > 0 ? moment_of(reports->items[i - 2]) : (struct moment){0}, heir,
                        moment_of(last).elapsed_ms);
        heir.samples = &carried;
        history_lines_add(&lines, reports->items[i]->time_ms, heir);
    }
    CLEANUP(text_list_done) struct text_list keys = {0};
    FOREACH (line, history.items, history.count)
        text_list_add(&keys, line->key);
    CLEANUP(attempt_histories_done) struct attempt_histories attempts;
    attempt_histories_init(&attempts, reports);
    attempt_histories_take(&attempts, &history);
    CLEANUP(buffer_done) struct buffer text = {0};
    history_write_json(&attempts, 0, &text);
    require_json(&text);
    history_write_csv(&attempts, 1000, &text);
    attempt_history_add_implied(&attempts.items[attempts.count - 1]);
    history_table_write(&attempts, &keys, &text);
    history_table_write_tail(&attempts.items[attempts.count - 1], &keys, 30000, &text);
    require_printable(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(report_list_done) struct report_list reports = {0};
    if (json_read_document((const char *)data, size, &reports, NULL) < 0 || reports.count == 0)
        return 0;
    write_history(&reports);
    request_check(reports.items[0]);
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    CLEANUP(sizing_done) struct sizing sizing = {0};
    CLEANUP(comparison_done) struct comparison comparison = {0};
    findings_compute(&reports, &findings);
    sizing_compute(&reports, 0.2, &sizing);
    comparison_compute(&reports, &(struct report_list){reports.items, 1}, &comparison);

    CLEANUP(buffer_done) struct buffer text = {0};
    report_table_write(&reports, &findings, size % 2 ? REPORT_TABLE_VERBOSE : REPORT_TABLE_USUAL, &text);
    exit_summary_write(reports.items[0], NULL, &text);
    csv_write(&reports, &text);
    hadoop_write(&reports, &text);
    advice_write_table(&sizing, &text);
    require_printable(&text);
    write_breakdowns(&reports);

    json_write_findings(&findings, &text);
    require_json(&text);
    advice_write_json(&sizing, &text);
    require_json(&text);
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(&reports, GROUP_BY_RUN, &runs);
    html_write_saved_view(&runs.items[0], 1, &(struct chart_source){no_history}, &text);
    require_json(&text);

    require_distinct_series(&reports);
    return 0;
}
