#include "agent/cli/reading.h"
#include "agent/top/table.h"
#include "agent/top/view.h"
#include "core/base/clock.h"
#include "core/base/log.h"

struct options {
    char *job;
    int64_t refresh_ns;
    bool once, all;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "Start at this job's workers: its latest run, or the one named.", .flags = CONFIG_FLAG_ONLY},
    {"refresh", CONFIG_DURATION, offsetof(struct options, refresh_ns), "DURATION", "Between reads of SOURCE.",
     "1s", .minimum = 100 * NS_PER_MS},
    {"once", CONFIG_BOOL, offsetof(struct options, once), NULL,
     "Print one table of workers and exit, as when the output is piped.", .flags = CONFIG_FLAG_ONLY},
    {"all", CONFIG_BOOL, offsetof(struct options, all), NULL,
     "List every run, or in one table every job, not only the 200 newest.", .flags = CONFIG_FLAG_ONLY},
    SOURCE_FIELDS,
    {0},
};

static int print_table(struct poller *poller, struct error *error) {
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = poller_read_workers(poller, error);
    if (r < 0)
        return r;
    if (poller->data.reports.count == 0)
        log_info(READING_NO_REPORTS, source_name(poller->source));
    reading_warn_if_ambiguous(poller->source, poller->job, &poller->data.reports);
    table_of_workers(poller, &table);
    table_write(&table, &text);
    r = reading_print(&text, error);
    if (r == 0 && poller->data.more)
        log_info(READING_MORE_JOBS, READING_SHOWN_MAX);
    return r;
}

static int top(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(source_freep) struct source *source = NULL;
    int r = source_open(operands[0], &options->source, &source, error);
    r = r ?: source_settle(source, options->job, error);
    if (r < 0)
        return r;
    struct poller poller = {source, options->refresh_ns, xstrdup(options->job),
                            .listed_max = options->all ? 0 : READING_SHOWN_MAX};
    r = options->once || !isatty(STDOUT_FILENO) ? print_table(&poller, error) : view_run(&poller, error);
    /* Quitting waits for no sink, and exit handlers must not pull libcurl from under a read. */
    if (!poller_done(&poller))
        _exit(EXIT_SUCCESS);
    return r;
}

static const struct reading reading = {
    .syntax.usage = "proctally top [SOURCE] [OPTIONS]",
    .syntax.summary = "Watch jobs and their workers live in the terminal; ? lists the keys.",
    .syntax.examples = "proctally top\n"
                       "proctally top http://127.0.0.1:9788 --job etl\n"
                       "proctally top --job etl | grep running",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .act = top,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_top = {"top", &reading.syntax, run};
