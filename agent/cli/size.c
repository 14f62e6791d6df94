#include <fnmatch.h>

#include "agent/cli/commands.h"
#include "agent/cli/reading.h"
#include "core/base/log.h"
#include "core/format/advice.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_SPARK,
    FORMAT_KUBERNETES,
    FORMAT_SLURM
};

static void (*const writers[])(const struct sizing *, struct buffer *) = {
    [FORMAT_TABLE] = advice_write_table, [FORMAT_JSON] = advice_write_json,
    [FORMAT_SPARK] = advice_write_spark, [FORMAT_KUBERNETES] = advice_write_kubernetes,
    [FORMAT_SLURM] = advice_write_slurm,
};

struct options {
    char *job, *worker;
    double headroom;
    int format;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "The job to size: its latest run, or the one named. Needed unless SOURCE holds just one.",
     .flags = CONFIG_FLAG_ONLY},
    {"worker", CONFIG_TEXT, offsetof(struct options, worker), "PATTERN",
     "Only the workers whose names match this shell pattern.", .flags = CONFIG_FLAG_ONLY},
    {"headroom", CONFIG_PERCENT, offsetof(struct options, headroom), NULL,
     "What to add to the measured need.", "20%"},
    {"format", CONFIG_CHOICE, offsetof(struct options, format), NULL, "What to print.", "table",
     .flags = CONFIG_FLAG_ONLY,
     .choices = (const char *const[]){"table", "json", "spark", "kubernetes", "slurm", NULL}},
    {NULL, CONFIG_INCLUDE, offsetof(struct options, source), .fields = source_fields},
    {0},
};

static const struct config_command syntax = {
    .usage = "proctally size [SOURCE] --job JOB [OPTIONS]",
    .summary = "Work out the cores, memory and JVM heap that a job should request.",
    .examples = "proctally size --job etl\n"
                "proctally size report.json --headroom 30% --format kubernetes\n"
                "proctally size http://127.0.0.1:9788 --job spark --worker 'executor-*' --format spark",
    .fields = fields,
    .environment_prefix = "PROCTALLY_",
};

static void options_done(struct options *options) {
    config_done(fields, options);
}

static int size(const struct options *options, const char *location, struct error *error) {
    CLEANUP(report_list_done) struct report_list all = {0}, chosen = {0};
    int r = reading_fetch(location, &options->source, &(struct source_query){options->job}, &all, error);
    if (r >= 0)
        r = reading_need_one_run(&all, error);
    if (r < 0)
        return r;
    FOREACH (report, all.items, all.count)
        if (!options->worker || fnmatch(options->worker, (*report)->worker, 0) == 0)
            APPEND(&chosen, report_ref(*report));
    if (chosen.count == 0)
        return error_set(error, -ENOENT, "no worker matches \"%s\"; `proctally dump` lists them",
                         options->worker);

    CLEANUP(sizing_done) struct sizing sizing = {0};
    CLEANUP(buffer_done) struct buffer result = {0};
    sizing_compute(&chosen, options->headroom, &sizing);
    if (!sizing.cores.basis && !sizing.memory.basis)
        return error_set(error, -ENODATA, "%s has no CPU or memory figures; `proctally dump` says why",
                         sizing.run);
    writers[options->format](&sizing, &result);
    /* What is for pasting has no room for the notes. */
    FOREACH (note, sizing.notes.items, options->format >= FORMAT_SPARK ? sizing.notes.count : 0)
        log_warning("%s", *note);
    return reading_print(&result, error);
}

static int run(int argc, char **argv) {
    CLEANUP(options_done) struct options options = {0};
    CLEANUP(text_list_done) struct text_list operands = {0};
    struct error error;
    int r = config_load(&syntax, argc, argv, &options, &operands, &error);
    if (r == 0 && operands.count > 1)
        r = error_set(&error, -EINVAL, "give one SOURCE, and name the job with --job");
    if (r != 0)
        return r < 0 ? reading_fail(&error, EXIT_USAGE) : EXIT_SUCCESS;
    r = size(&options, operands.count > 0 ? operands.items[0] : NULL, &error);
    return r < 0 ? reading_fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command command_size = {"size", &syntax, run};
