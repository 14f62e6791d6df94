#include "core/format/json/runs.h"
#include "agent/cli/reading.h"
#include "agent/cli/run_options.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/text/runs_table.h"

#define SHOWN_BY_DEFAULT 20

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV
};

struct options {
    char *job;
    int64_t last;
    struct run_options runs;
    struct text_list states;
    int format;
    struct source_options source;
};

static int check_states(const void *member, struct error *error) {
    const struct text_list *states = member;
    FOREACH (state, states->items, states->count)
        if (standing_parse(*state) < 0)
            return error_set(error, -EINVAL, "\"%s\" is not running, exited, failed, detached or lost",
                             *state);
    return 0;
}

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB",
     "Only the runs of this job. With a run's name, such as etl~5, from that run back.",
     .flags = CONFIG_FLAG_ONLY},
    {"last", CONFIG_INTEGER, offsetof(struct options, last), "N",
     "Only the newest N. By default the table has 20, or 200 with --since, and the other formats have all.",
     .flags = CONFIG_FLAG_ONLY, .minimum = 1},
    {NULL, CONFIG_INCLUDE, offsetof(struct options, runs), .fields = run_option_fields},
    {"states", CONFIG_LIST, offsetof(struct options, states), "STATE",
     "Only runs that are running, exited, failed, detached or lost. Repeatable.", .flag = "state",
     .flags = CONFIG_FLAG_ONLY, .check = check_states},
    FORMAT_FIELD("json", "csv"),
    SOURCE_FIELDS,
    {0},
};

static struct run_search search_of(const struct options *options) {
    struct run_search search = {run_options_filter(&options->runs, options->job), .limit = SIZE_MAX,
                                .marked = true};
    FOREACH (state, options->states.items, options->states.count)
        search.filter.states |= 1U << standing_parse(*state);
    if (options->last > 0)
        search.limit = (size_t)options->last;
    else if (options->format == FORMAT_TABLE)
        search.limit = options->runs.since ? READING_SHOWN_MAX : SHOWN_BY_DEFAULT;
    return search;
}

/* Is the list each job's newest runs, with none left out between them? */
static bool counts_from_latest(const struct run_filter *filter, const struct run_page *page) {
    return filter->since_ms == 0 && filter->until_ms == 0 && filter->labels.count == 0 &&
           filter->states == 0 && page->damaged == 0 &&
           (!filter->job || text_equal(filter->job, page->runs.items->outline.place.job));
}

static int runs(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    struct run_search search = search_of(options);
    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(run_page_done) struct run_page page = {0};
    int r = source_open(operands[0], &options->source, &source, error)
                ?: run_options_search(source, search, &page, error);
    if (r == 0 && page.runs.count == 0)
        r = run_options_explain_none(source, &search.filter, error);
    if (r < 0)
        return r;

    CLEANUP_FREE char *more = TAKE_POINTER(page.next);
    CLEANUP(buffer_done) struct buffer result = {0};
    if (options->format == FORMAT_JSON)
        json_write_runs(&page, &result);
    else if (options->format == FORMAT_CSV)
        runs_write_csv(&page.runs, &result);
    else if (page.runs.count > 0)
        runs_write_table(&page.runs, counts_from_latest(&search.filter, &page), &result);
    r = reading_print(&result, error);
    if (r == 0 && more && options->last == 0)
        log_info("these are the %zu newest runs; add --last N for more", page.runs.count);
    return r;
}

static const struct reading reading = {
    .syntax.usage = "proctally runs [SOURCE] [OPTIONS]",
    .syntax.summary = "List the runs of a job, and mark those that differ from the runs before them.",
    .syntax.examples = "proctally runs --job etl\n"
                       "proctally runs http://127.0.0.1:9788 --since 7d --label user=ann --state failed\n"
                       "proctally runs --job etl --last 90 --format csv",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .act = runs,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_runs = {"runs", &reading.syntax, run};
