#include <fnmatch.h>

#include "agent/cli/reading.h"
#include "agent/cli/run_options.h"
#include "core/analysis/sizing_runs.h"
#include "core/base/log.h"
#include "core/format/text/advice.h"

#define LAST_MAX 1000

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
    int64_t last;
    double headroom;
    int format;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "The job to size: its latest run, or the one named. Needed unless SOURCE holds just one.",
     .flags = CONFIG_FLAG_ONLY},
    {"last", CONFIG_INTEGER, offsetof(struct options, last), "N",
     "Advise what is enough for that run and the runs before it, N in all.", .flags = CONFIG_FLAG_ONLY,
     .minimum = 1, .maximum = LAST_MAX},
    {"worker", CONFIG_TEXT, offsetof(struct options, worker), "PATTERN",
     "Only the workers whose names match this shell pattern.", .flags = CONFIG_FLAG_ONLY},
    {"headroom", CONFIG_PERCENT, offsetof(struct options, headroom), NULL,
     "What to add to the measured need.", "20%"},
    FORMAT_FIELD("json", "spark", "kubernetes", "slurm"),
    SOURCE_FIELDS,
    {0},
};

/* The runs that have been sized, newest first. Starts as {0}. */
struct sized_runs {
    struct sizing *items;
    size_t count, capacity;
    struct text_list names;
    struct report_list reports; /* one of each run, which its sizing borrows */
};

static void sized_runs_done(struct sized_runs *runs) {
    FOREACH (sizing, runs->items, runs->count)
        sizing_done(sizing);
    free(runs->items);
    text_list_done(&runs->names);
    report_list_done(&runs->reports);
}

/* Adds nothing if no worker matches. */
static void add_run(const struct options *options, const struct report_list *run, const char *name,
                    struct sized_runs *runs) {
    CLEANUP(report_view_done) struct report_list chosen = {0};
    FOREACH (report, run->items, run->count)
        if (!options->worker || fnmatch(options->worker, (*report)->worker, 0) == 0)
            APPEND(&chosen, *report);
    if (chosen.count == 0)
        return;
    struct sizing sizing = {0};
    sizing_compute(&chosen, options->headroom, &sizing);
    APPEND(&runs->reports, report_ref((struct report *)sizing.of_run));
    APPEND(runs, sizing);
    text_list_add(&runs->names, name);
}

static int add_listed_run(const struct options *options, struct source *source,
                          const struct run_record *listed, struct sized_runs *runs, struct error *error) {
    CLEANUP(report_list_done) struct report_list run = {0};
    CLEANUP_FREE char *ref = run_record_ref(listed);
    int r = source_reports_of(source, listed, &run, error);
    add_run(options, &run, ref, runs);
    return r;
}

/* A sink keeps a run's summary longer than its reports, and sizing needs the reports. */
static int add_last_runs(const struct options *options, struct source *source, const char *job,
                         struct sized_runs *runs, struct error *error) {
    CLEANUP(run_page_done) struct run_page page = {0};
    int r =
        run_options_search(source, (struct run_search){{job}, .limit = (size_t)options->last}, &page, error);
    size_t summarized = 0;
    source_hold(source);
    FOREACH (listed, page.runs.items, page.runs.count) {
        r = r ?: add_listed_run(options, source, listed, runs, error);
        if (r == -ENODATA) {
            summarized++;
            r = 0;
        }
    }
    source_release(source);
    if (r == 0 && summarized > 0)
        log_warning("%zu of those runs are left out, because %s has only their summaries", summarized,
                    source_name(source));
    if (r == 0 && runs->count > 0)
        sizing_cover_runs(runs->items, runs->names.items, runs->count);
    return r;
}

static int size_runs(const struct options *options, const char *location, struct sized_runs *runs,
                     struct error *error) {
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(report_list_done) struct report_list run = {0};
    struct source_query query = {options->job, .jobs_max = READING_CHOICES_MAX,
                                 .uncut = options->format == FORMAT_JSON && options->last == 0,
                                 .whole_array = true};
    int r = source_open(location, &options->source, &source, error)
                ?: reading_reports(source, &query, &run, error);
    if (r >= 0)
        r = reading_need_one_run(&run, error);
    if (r < 0 || run.count == 0)
        return r;
    if (options->last > 0)
        return add_last_runs(options, source, options->job ?: run.items[0]->job, runs, error);
    add_run(options, &run, "", runs);
    return 0;
}

static int size(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(sized_runs_done) struct sized_runs runs = {0};
    int r = size_runs(options, operands[0], &runs, error);
    if (r < 0)
        return r;
    if (runs.count == 0)
        return error_set(error, -ENOENT, "no worker matches \"%s\"; `proctally dump` lists them",
                         options->worker ?: "*");
    const struct sizing *sizing = runs.items;
    if (!sizing->cores.basis && !sizing->memory.basis)
        return error_set(error, -ENODATA, "%s has no CPU or memory figures; `proctally dump` says why",
                         sizing->of_run->job);
    CLEANUP(buffer_done) struct buffer result = {0};
    writers[options->format](sizing, &result);
    /* What is for pasting has no room for the notes. */
    FOREACH (note, sizing->notes.items, options->format >= FORMAT_SPARK ? sizing->notes.count : 0)
        log_warning("%s", *note);
    return reading_print(&result, error);
}

static const struct reading reading = {
    .syntax.usage = "proctally size [SOURCE] [OPTIONS]",
    .syntax.summary = "Work out the cores, memory and JVM heap that a job should request.",
    .syntax.examples =
        "proctally size --job etl --last 10\n"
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
