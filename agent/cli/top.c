#include <locale.h>

#include "agent/cli/commands.h"
#include "agent/cli/reading.h"
#include "agent/top/view.h"
#include "core/base/clock.h"
#include "core/base/log.h"

struct options {
    char *job;
    int64_t refresh_ns;
    bool once;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "Start at this job's workers: its latest run, or the one named.", .flags = CONFIG_FLAG_ONLY},
    {"refresh", CONFIG_DURATION, offsetof(struct options, refresh_ns), "DURATION", "Between reads of SOURCE.",
     "1s", .minimum = 100 * NS_PER_MS},
    {"once", CONFIG_BOOL, offsetof(struct options, once), NULL,
     "Print one table of workers and exit, as when the output is piped.", .flags = CONFIG_FLAG_ONLY},
    {NULL, CONFIG_INCLUDE, offsetof(struct options, source), .fields = source_fields},
    {0},
};

static const struct config_command syntax = {
    .usage = "proctally top [SOURCE] [OPTIONS]",
    .summary = "Watch jobs and their workers live in the terminal; ? lists the keys.",
    .examples = "proctally top\n"
                "proctally top http://127.0.0.1:9788 --job etl\n"
                "proctally top --job etl | grep running",
    .fields = fields,
    .environment_prefix = "PROCTALLY_",
};

static void options_done(struct options *options) {
    config_done(fields, options);
}

static int print_table(struct feed *feed, struct error *error) {
    CLEANUP(sheet_done) struct sheet sheet = {0};
    CLEANUP(buffer_done) struct buffer table = {0};
    int r = feed_read_workers(feed, error);
    if (r < 0)
        return r;
    if (feed->data.reports.count == 0)
        log_info("no reports in %s yet; `proctally run -- COMMAND` makes one", source_name(feed->source));
    setlocale(LC_CTYPE, "C.UTF-8");
    sheet_of_workers(feed, &sheet);
    sheet_write(&sheet, &table);
    return reading_print(&table, error);
}

static int run(int argc, char **argv) {
    CLEANUP(options_done) struct options options = {0};
    CLEANUP(text_list_done) struct text_list operands = {0};
    struct error error;
    int r = config_load(&syntax, argc, argv, &options, &operands, &error);
    if (r == 0 && operands.count > 1)
        r = error_set(&error, -EINVAL, "give one SOURCE, and name a job with --job");
    if (r != 0)
        return r < 0 ? reading_fail(&error, EXIT_USAGE) : EXIT_SUCCESS;

    CLEANUP(source_freep) struct source *source = NULL;
    if (source_open(operands.count > 0 ? operands.items[0] : NULL, &options.source, &source, &error) < 0)
        return reading_fail(&error, EXIT_FAILURE);
    struct feed feed = {source, options.refresh_ns, xstrdup(options.job)};
    r = options.once || !isatty(STDOUT_FILENO) ? print_table(&feed, &error) : view_run(&feed, &error);
    /* Quitting waits for no sink, and exit handlers must not pull libcurl from under a read. */
    if (!feed_done(&feed))
        _exit(EXIT_SUCCESS);
    return r < 0 ? reading_fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command command_top = {"top", &syntax, run};
