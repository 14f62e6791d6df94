#include <fcntl.h>
#include <sys/stat.h>

#include "agent/cli/reading.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/format/html/html.h"
#include "core/format/html/view.h"
#include "core/http/url.h"
#include "core/model/key.h"

struct options {
    char *job, *output;
    int64_t charts;
    struct source_options source;
};

static const struct config_field fields[] = {
    {"job", CONFIG_TEXT, offsetof(struct options, job), "JOB[@RUN_ID]",
     "The job: its latest run, or the one named. Needed if SOURCE holds several.", .flags = CONFIG_FLAG_ONLY},
    {"output", CONFIG_TEXT, offsetof(struct options, output), "FILE",
     "The HTML file to write, or - for standard output.", .flags = CONFIG_FLAG_ONLY},
    {"charts", CONFIG_INTEGER, offsetof(struct options, charts), "N",
     "Keep the charts of this many workers, those with findings and the largest first.", "100",
     .flags = CONFIG_FLAG_ONLY},
    SOURCE_FIELDS,
    {0},
};

struct fetched_history {
    struct chart_source charts;
    struct source *source;
    struct source_query run;
    struct history history;
    struct history part; /* one worker's lines of it */
    int status;          /* the first failure */
    struct error *error;
};

/* Asks by name, since whole keys can make a URL longer than a sink takes. */
static const struct history *fetch_worker(struct chart_source *charts, const char *worker,
                                          const struct text_list *keys) {
    struct fetched_history *fetched = CONTAINER_OF(charts, struct fetched_history, charts);
    CLEANUP(text_list_done) struct text_list names = {0};
    FOREACH (key, keys->items, keys->count) {
        CLEANUP_FREE char *name = key_name(*key);
        if (!text_list_contains(&names, name))
            text_list_add(&names, name);
    }
    history_done(&fetched->history);
    struct source_query query = fetched->run;
    query.worker = worker;
    query.keys = &names;
    fetched->status =
        fetched->status ?: source_history(fetched->source, &query, &fetched->history, fetched->error);
    return &fetched->history;
}

static int compare_worker(const void *worker, const void *line) {
    return strverscmp(worker, ((const struct history_line *)line)->worker);
}

/* A local source reads the whole job for any question, so it is asked once. Its lines are by worker. */
static const struct history *fetch_all(struct chart_source *charts, const char *worker,
                                       UNUSED const struct text_list *keys) {
    struct fetched_history *fetched = CONTAINER_OF(charts, struct fetched_history, charts);
    struct history *all = &fetched->history;
    if (all->count == 0 && fetched->status == 0)
        fetched->status = source_history(fetched->source, &fetched->run, all, fetched->error);
    struct history_line *first =
        all->items ? bsearch(worker, all->items, all->count, sizeof(*first), compare_worker) : NULL;
    struct history_line *end = first;
    while (first && first > all->items && text_equal(first[-1].worker, worker))
        first--;
    while (end && end < all->items + all->count && text_equal(end->worker, worker))
        end++;
    fetched->part = (struct history){first, (size_t)(end - first)};
    return &fetched->part;
}

/* Takes the run from what follows the '#' of a URL that was copied from the page, such as
 * job=etl&run=&part=1766664000412. The query borrows from `fragment`, which is decoded in place, and from
 * `ret_ref`, which the caller frees. */
static int parse_page_address(char *fragment, struct source_query *query, char **ret_ref,
                              struct error *error) {
    const char *compared_job = NULL, *second_run = NULL;
    for (char *plus = fragment; (plus = strchr(plus, '+'));)
        *plus = ' ';
    for (char *value; (value = strsep(&fragment, "&"));) {
        const char *name = strsep(&value, "=");
        if (!value)
            continue;
        if (url_unescape(value) < 0)
            return error_set(error, -EINVAL, "the URL's \"%.64s\" has a bad %%XX; copy it again", name);
        if (text_equal(name, "job") || text_equal(name, "runs"))
            query->job = value;
        if (text_equal(name, "compare"))
            compared_job = value;
        if (text_equal(name, "b"))
            second_run = value;
        if (text_equal(name, "run"))
            query->run_id = value;
        if (text_equal(name, "part") && *value) {
            char *end;
            query->part = (struct part_choice){PART_AT, strtoll(value, &end, 10)};
            if (*end)
                return error_set(error, -EINVAL, "the URL's \"part\" is not a number; copy it again");
        }
    }
    if (!query->job)
        query->run_id = NULL;
    if (!query->job && compared_job && second_run)
        query->job = *ret_ref = xasprintf("%s@%s", compared_job, second_run);
    if (query->job && query->part.kind == PART_AT && !query->run_id)
        query->run_id = "";
    if (query->run_id && query->part.kind == PART_ALL)
        query->part.kind = PART_LATEST;
    return 0;
}

static int make_html(const struct options *options, const char *operand, struct buffer *html,
                     struct error *error) {
    CLEANUP_FREE char *location = operand ? xstrdup(operand) : NULL;
    char *fragment = location && url_is_http(location) ? strchr(location, '#') : NULL;
    if (fragment)
        *fragment++ = '\0';
    struct source_query query = {options->job, .jobs_max = READING_CHOICES_MAX};
    CLEANUP_FREE char *ref = NULL;
    int r = fragment && !options->job ? parse_page_address(fragment, &query, &ref, error) : 0;

    CLEANUP(source_freep) struct source *source = NULL;
    CLEANUP(report_list_done) struct report_list reports = {0};
    r = r ?: source_open(location, &options->source, &source, error);
    r = r ?: reading_reports(source, &query, &reports, error);
    if (r >= 0)
        r = reading_need_one_task(&reports, error);
    if (r < 0 || reports.count == 0)
        return r;

    struct fetched_history fetched = {{source_is_sink(source) ? fetch_worker : fetch_all},
                                      source,
                                      reading_query_again(query.job, &reports),
                                      {.wants_samples = true},
                                      .error = error};
    CLEANUP(buffer_done) struct buffer data = {0};
    buffer_puts(&data, "{\"view\":");
    html_write_saved_view(&reports, (size_t)options->charts, &fetched.charts, &data);
    buffer_putc(&data, '}');
    history_done(&fetched.history);
    html_write(data.data, html);
    return fetched.status;
}

/* A file is replaced whole. A link, a pipe or a device, such as /dev/stdout, is written through. */
static int save(const char *path, const struct buffer *html) {
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return file_replace(path, html->data, html->length, 0666, FILE_CACHED);
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd < 0 ? -errno : file_write_all(fd, html->data, html->length);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int check(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    if (text_is_empty(options->output))
        return error_set(error, -EINVAL, "name the file to write with --output FILE.html");
    if (is_same_file(operands[0], options->output))
        return error_set(error, -EINVAL, "--output would overwrite the source, %s", operands[0]);
    return 0;
}

static int report(const void *context, char *const *operands, struct error *error) {
    const struct options *options = context;
    CLEANUP(buffer_done) struct buffer html = {0};
    int r = make_html(options, operands[0], &html, error);
    if (r < 0)
        return r;
    if (text_equal(options->output, "-"))
        return reading_print(&html, error);
    r = save(options->output, &html);
    return r < 0 ? error_set(error, r, "cannot write %s: %m", options->output) : 0;
}

static const struct reading reading = {
    .syntax.usage = "proctally report [SOURCE] --output FILE.html [OPTIONS]",
    .syntax.summary = "Save a job's totals, findings and charts as one HTML file.",
    .syntax.examples = "proctally report --job etl --output etl.html\n"
                       "proctally report http://127.0.0.1:9788 --job etl@2026-12-25 --output etl.html\n"
                       "proctally report 'http://127.0.0.1:9788/#job=etl&run=2026-12-25' --output etl.html",
    .syntax.fields = fields,
    .syntax.environment_prefix = "PROCTALLY_",
    .operands_max = 1,
    .check = check,
    .act = report,
};

static int run(int argc, char **argv) {
    return reading_main(&reading, argc, argv, &(struct options){0});
}

const struct command command_report = {"report", &reading.syntax, run};
