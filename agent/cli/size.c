#include <fnmatch.h>

#include "agent/cli/reading.h"
#include "core/base/log.h"
#include "core/format/text/advice.h"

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
    FORMAT_FIELD("json", "spark", "kubernetes", "slurm"),
    SOURCE_FIELDS,
    {0},
};

static int size(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(report_list_done) struct report_list all = {0}, chosen = {0};
    struct source_query query = {options->job, .jobs_max = READING_CHOICES_MAX,
                                 .uncut = options->format == FORMAT_JSON, .whole_array = true};
    int r = reading_fetch(operands[0], &options->source, &query, &all, error);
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
                         sizing.of_run->job);
    writers[options->format](&sizing, &result);
    /* What is for pasting has no room for the notes. */
    FOREACH (note, sizing.notes.items, options->format >= FORMAT_SPARK ? sizing.notes.count : 0)
        log_warning("%s", *note);
    return reading_print(&result, error);
}

static const struct reading reading = {
    .syntax.usage = "proctally size [SOURCE] [OPTIONS]",
    .syntax.summary = "Work out the cores, memory and JVM heap that a job should request.",
    .syntax.examples =
        "proctally size --job etl\n"
        "proctally size report.json --headroom 30% --format kubernetes\n"
        "proctally size http://127.0.0.1:9788 --job spark --worker 'executor-*' --format spark",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .act = size,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_size = {"size", &reading.syntax, run};
