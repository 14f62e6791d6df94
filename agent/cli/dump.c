#include "agent/cli/reading.h"
#include "collectors/runtime/hsperf.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/breakdown.h"
#include "core/format/json/findings.h"
#include "core/format/json/parts.h"
#include "core/format/prometheus/prometheus.h"
#include "core/format/text/caveats.h"
#include "core/format/text/csv.h"
#include "core/format/text/hadoop.h"
#include "core/format/text/report_table.h"
#include "core/format/text/sections_text.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_PROMETHEUS,
    FORMAT_HADOOP
};

#define BY_NOTHING (-1)

/* In the order of enum breakdown_kind. */
static const char *const breakdowns[] = {"worker", "program", "step", "scheme", NULL};

struct options {
    char *job, *worker, *hsperfdata;
    int format, by;
    bool all, verbose;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "Only this job: its latest run, or the one named. Without it, the latest run of every job.",
     .flags = CONFIG_FLAG_ONLY},
    {"worker", CONFIG_TEXT, offsetof(struct options, worker), "NAME", "Only this worker.",
     .flags = CONFIG_FLAG_ONLY},
    {"by", CONFIG_CHOICE, offsetof(struct options, by), NULL,
     "Split one run into a row for each of these, as a table, JSON or CSV.", .flags = CONFIG_FLAG_ONLY,
     .choices = breakdowns},
    {"verbose", CONFIG_BOOL, offsetof(struct options, verbose), NULL,
     "In a table, leave nothing out, and say in full why each figure is approximate or absent.",
     .flags = CONFIG_FLAG_ONLY, .letter = 'v'},
    {"all", CONFIG_BOOL, offsetof(struct options, all), NULL,
     "Show every job in the table, not only the 200 newest. The other formats always hold every job.",
     .flags = CONFIG_FLAG_ONLY},
    FORMAT_FIELD("json", "csv", "prometheus", "hadoop"),
    {"hsperfdata", CONFIG_TEXT, offsetof(struct options, hsperfdata), "FILE",
     "Read a JVM's saved counter file in place of SOURCE.", .flags = CONFIG_FLAG_ONLY},
    SOURCE_FIELDS,
    {0},
};

/* A counter file knows no job or times, so its report is named after the file and dated now. */
static int read_hsperfdata(const struct options *options, struct report_list *reports, struct error *error) {
    struct report *report = report_new();
    APPEND(reports, report);
    report->job = text_make_utf8(xstrndup(options->job ?: "hsperfdata", REPORT_NAME_MAX));
    report->worker =
        text_make_utf8(xstrndup(options->worker ?: basename(options->hsperfdata), REPORT_NAME_MAX));
    report->run_id = xstrdup("");
    report->attempt = xstrdup("0");
    report->seq = 1;
    report->state = REPORT_DETACHED;
    report->started_ms = report->time_ms = clock_wall_ms();
    return hsperf_read_file(options->hsperfdata, &report->measures, error);
}

/* Runs after the findings, which need the worker's peers. */
static int keep_worker(const char *worker, struct report_list *reports, struct finding_list *findings,
                       struct error *error) {
    size_t kept = 0;
    FOREACH (finding, findings->items, findings->count) {
        if (text_equal(finding->report->worker, worker))
            findings->items[kept++] = *finding;
        else
            free(finding->text);
    }
    findings->count = kept;

    CLEANUP(report_list_done) struct report_list all = TAKE_VALUE(*reports, (struct report_list){0});
    FOREACH (report, all.items, all.count)
        if (text_equal((*report)->worker, worker))
            APPEND(reports, report_ref(*report));
    if (reports->count == 0)
        return error_set(error, -ENOENT, "there is no worker \"%s\"; leave out --worker to list them",
                         worker);
    return 0;
}

/* A document that any reader takes as a source, with totals if it holds one run. */
static void write_json(const struct report_list *reports, const struct finding_list *findings,
                       struct buffer *out) {
    json_open_document(reports, out);
    if (reading_need_one_run(reports, NULL) == 0) {
        CLEANUP(measures_done) struct measures totals = {0};
        totals_compute(reports, &totals);
        json_put_name("totals", out);
        json_write_totals(&totals, out);
    }
    json_put_name("findings", out);
    json_write_findings(findings, out);
    buffer_puts(out, "}\n");
}

static void write_sections(const struct report *report, struct buffer *out) {
    CLEANUP(section_list_done) struct section_list sections = {0};
    sections_of_report(report, SECTIONS_FULL, &sections);
    sections_write(&sections, out);
}

static int write_result(const struct options *options, const struct report_list *reports,
                        const struct finding_list *findings, struct buffer *out, struct error *error) {
    switch ((enum format)options->format) {
    case FORMAT_TABLE:
        if (options->hsperfdata)
            write_sections(reports->items[0], out);
        else
            report_table_write(reports, findings,
                               options->verbose ? REPORT_TABLE_VERBOSE : REPORT_TABLE_USUAL, out);
        break;
    case FORMAT_JSON:
        write_json(reports, findings, out);
        break;
    case FORMAT_CSV:
        csv_write(reports, out);
        break;
    case FORMAT_PROMETHEUS:
        prometheus_write(reports, PROMETHEUS_LAST_GAUGES, out);
        break;
    case FORMAT_HADOOP:
        hadoop_write(reports, out);
        return reports->count > 0 ? reading_need_one_run(reports, error) : 0;
    }
    return 0;
}

/* Scripts rely on getting every job, and a worker that was named may be in any of them. */
static size_t count_jobs_wanted(const struct options *options) {
    if (options->worker)
        return 0;
    if (options->format == FORMAT_HADOOP)
        return READING_CHOICES_MAX;
    return options->format == FORMAT_TABLE && !options->all ? READING_SHOWN_MAX : 0;
}

static bool may_lack_steps(const struct report_list *run) {
    FOREACH (report, run->items, run->count)
        if ((*report)->steps.count >= STEPS_KEPT)
            return true;
    return false;
}

static int dump_breakdown(const struct options *options, const char *location, struct error *error) {
    CLEANUP(report_list_done) struct report_list run = {0};
    CLEANUP(buffer_done) struct buffer result = {0};
    enum breakdown_kind by = (enum breakdown_kind)options->by;
    struct source_query query = {options->job, options->worker,
                                 .jobs_max = options->worker ? 0 : READING_CHOICES_MAX};
    int r = reading_fetch(location, &options->source, &query, &run, error);
    if (r >= 0 && run.count > 0)
        r = reading_need_one_run(&run, error);
    if (r < 0)
        return r;
    bool empty = breakdown_is_empty(&run, by);
    if (run.count == 0)
        log_info(READING_NO_REPORTS, location ? "that source" : "the state directory");
    else if (empty)
        log_info("this run has no %ss: %s", breakdowns[by], breakdown_explain_empty(&run, by));

    if (options->format != FORMAT_TABLE)
        breakdown_write_records(&run, by, options->format == FORMAT_JSON ? RECORDS_JSON : RECORDS_CSV,
                                &result);
    else if (!empty)
        breakdown_write_table(&run, by, &result);
    CLEANUP(buffer_done) struct buffer caveats = {0};
    if (options->format == FORMAT_TABLE && options->verbose)
        caveats_write(&run, &caveats);
    if (caveats.length > 0)
        buffer_printf(&result, "\n%s", caveats.data);
    r = reading_print(&result, error);
    if (r == 0 && by == BY_STEP && options->format == FORMAT_TABLE && may_lack_steps(&run))
        log_info("an attempt keeps only %d steps: its longest, and its largest in memory", STEPS_KEPT);
    return r;
}

static int dump(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    if (options->by != BY_NOTHING)
        return dump_breakdown(options, operands[0], error);
    CLEANUP(report_list_done) struct report_list reports = {0};
    CLEANUP(finding_list_done) struct finding_list findings = {0};
    CLEANUP(buffer_done) struct buffer result = {0};
    bool with_findings =
        !options->hsperfdata && (options->format == FORMAT_TABLE || options->format == FORMAT_JSON);
    struct source_query query = {options->job, with_findings ? NULL : options->worker,
                                 .jobs_max = count_jobs_wanted(options),
                                 .uncut = options->format != FORMAT_TABLE};
    int r = options->hsperfdata ? read_hsperfdata(options, &reports, error)
                                : reading_fetch(operands[0], &options->source, &query, &reports, error);
    bool more = r == SOURCE_HAS_MORE;
    if (r >= 0 && with_findings)
        findings_compute(&reports, &findings);
    if (r >= 0 && with_findings && options->worker)
        r = keep_worker(options->worker, &reports, &findings, error);
    if (r < 0)
        return r;
    if (reports.count == 0)
        log_info(READING_NO_REPORTS, operands[0] ? "that source" : "the state directory");
    r = write_result(options, &reports, &findings, &result, error) ?: reading_print(&result, error);
    if (r == 0 && more)
        log_info(READING_MORE_JOBS, READING_SHOWN_MAX);
    if (r == 0 && options->job && options->format == FORMAT_TABLE)
        reading_point_to_array(options->job, &reports);
    return r;
}

static int check(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    if (operands[0] && options->hsperfdata)
        return error_set(error, -EINVAL, "give SOURCE or --hsperfdata, not both");
    if (options->by != BY_NOTHING && options->hsperfdata)
        return error_set(error, -EINVAL, "a JVM's counter file cannot be split; leave out --by");
    if (options->by != BY_NOTHING &&
        (options->format == FORMAT_PROMETHEUS || options->format == FORMAT_HADOOP))
        return error_set(error, -EINVAL, "with --by, the format is table, json or csv");
    return 0;
}

static const struct reading reading = {
    .syntax.usage = "proctally dump [SOURCE] [OPTIONS]",
    .syntax.summary = "Print reports from the state directory, a dump file or a sink.",
    .syntax.examples = "proctally dump --job etl\n"
                       "proctally dump --job etl --by program\n"
                       "proctally dump report.json --format hadoop\n"
                       "proctally dump http://127.0.0.1:9788 --job etl@2026-12-25 --format csv\n"
                       "proctally dump --hsperfdata /tmp/hsperfdata_spark/4211",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .check = check,
    .act = dump,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){.by = BY_NOTHING});
}

const struct command command_dump = {"dump", &reading.syntax, run};
