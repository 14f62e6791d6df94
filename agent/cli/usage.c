#include <inttypes.h>

#include "agent/cli/reading.h"
#include "agent/cli/run_options.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/json/usage.h"
#include "core/format/text/usage_text.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV
};

struct options {
    char *by, *job;
    struct run_options runs;
    int sort, format;
    bool all;
    struct source_options source;
};

static int check_by(const void *member, struct error *error) {
    if (text_is_empty(*(char *const *)member))
        return error_set(error, -EINVAL, "name job, host, user, account or a label");
    return 0;
}

static const struct config_field fields[] = {
    {"by", CONFIG_TEXT, offsetof(struct options, by), "job|host|user|account|LABEL",
     "Make a row for each job, host, value of a label, or value of a scheduler's field.", USAGE_BY_JOB,
     .flags = CONFIG_FLAG_ONLY, .check = check_by},
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB", "Only the runs of this job.",
     .flags = CONFIG_FLAG_ONLY},
    {NULL, CONFIG_INCLUDE, offsetof(struct options, runs), .fields = run_option_fields},
    {"sort", CONFIG_CHOICE, offsetof(struct options, sort), NULL, "What to put first.", "waste",
     .flags = CONFIG_FLAG_ONLY, .choices = usage_order_names},
    {"all", CONFIG_BOOL, offsetof(struct options, all), NULL,
     "Show every row in the table, not only the first 200. The other formats always hold every row.",
     .flags = CONFIG_FLAG_ONLY},
    FORMAT_FIELD("json", "csv"),
    SOURCE_FIELDS,
    {0},
};

static int usage(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    struct usage_query query = {run_options_filter(&options->runs, options->job), options->by,
                                (enum usage_order)options->sort};
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(usage_table_done) struct usage_table table = {0};
    int r = source_open(operands[0], &options->source, &source, error)
                ?: source_usage(source, &query, &table, error);
    if (r == 0 && table.rows.count == 0)
        r = run_options_explain_none(source, &query.filter, error);
    if (r < 0)
        return r;
    if (table.rows.count == 1 && !*table.rows.items->name)
        log_info("no run has a label or a scheduler's field \"%s\"; `proctally run --label` sets labels",
                 options->by);

    CLEANUP(buffer_done) struct buffer result = {0};
    size_t shown = options->all || options->format != FORMAT_TABLE ? SIZE_MAX : READING_SHOWN_MAX;
    if (options->format == FORMAT_JSON)
        json_write_usage(&table, options->by, NULL, &result);
    else if (options->format == FORMAT_CSV)
        usage_write_csv(&table, &result);
    else if (table.rows.count > 0)
        usage_write_table(&table, &query, shown, &result);
    r = reading_print(&result, error);
    if (r == 0 && table.nested_runs > 0)
        log_info("%" PRId64 " of these runs ran inside another, so sums may count them twice; "
                 "add --label " USAGE_TAG_NESTED "= to leave them out",
                 table.nested_runs);
    if (r == 0 && table.rows.count > shown)
        log_info("these are the first %zu of %zu rows; add --all for the others", shown, table.rows.count);
    return r;
}

static const struct reading reading = {
    .syntax.usage = "proctally usage [SOURCE] [OPTIONS]",
    .syntax.summary = "Add up the CPU and memory that runs used and requested, and rank the waste.",
    .syntax.examples = "proctally usage --since 7d\n"
                       "proctally usage http://127.0.0.1:9788 --by account --since 30d\n"
                       "proctally usage http://127.0.0.1:9788 --by job --label user=ann --format csv",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .act = usage,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_usage = {"usage", &reading.syntax, run};
