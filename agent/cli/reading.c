#include "agent/cli/reading.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/run_address.h"

int reading_main(const struct reading *reading, int argc, char **argv, void *options) {
    assert(reading && argv);
    CLEANUP(text_list_done) struct text_list operands = {0};
    struct error error;
    int failure = EXIT_USAGE, r = config_load(&reading->syntax, argc, argv, options, &operands, &error);
    if (r == 0 && operands.count > reading->operands_max)
        r = error_set(&error, -EINVAL, "too many arguments; usage: %s", reading->syntax.usage);
    APPEND(&operands, NULL);
    if (r == 0 && reading->check)
        r = reading->check(options, operands.items, &error);
    if (r == CONFIG_HELP_SHOWN) {
        r = EXIT_SUCCESS;
    } else if (r == 0) {
        failure = reading->answers ? EXIT_USAGE : EXIT_FAILURE;
        r = reading->act(options, operands.items, &error);
    }
    config_done(reading->syntax.fields, options);
    if (r < 0)
        log_error("%s", error.text);
    return r < 0 ? failure : r;
}

void reading_warn_if_ambiguous(struct source *source, const char *name, const struct report_list *found) {
    assert(source && found);
    const struct report *report = name && strchr(name, '@') && found->count > 0 ? found->items[0] : NULL;
    CLEANUP_FREE char *other = report ? source_other_reading(source, name, report) : NULL;
    if (other)
        log_warning(
            "%s is taken as the run \"%s\" of the job \"%s\"; for the job with @ in its name, write '%s'",
            name, report->run_id, report->job, other);
}

int reading_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                    struct error *error) {
    assert(source && query && reports);
    int r = source_reports(source, query, reports, error);
    reading_warn_if_ambiguous(source, query->job, reports);
    return r;
}

int reading_fetch(const char *location, const struct source_options *options,
                  const struct source_query *query, struct report_list *reports, struct error *error) {
    assert(options && query && reports);
    CLEANUP(source_freep) struct source *source = NULL;
    int r = source_open(location, options, &source, error);
    return r < 0 ? r : reading_reports(source, query, reports, error);
}

int reading_need_one_run(const struct report_list *reports, struct error *error) {
    assert(reports);
    CLEANUP(group_list_done) struct group_list runs = {0};
    CLEANUP(buffer_done) struct buffer names = {0};
    group_reports(reports, GROUP_BY_RUN, &runs);
    if (runs.count == 0)
        return error_set(error, -ENOENT, "there are no reports; `proctally run -- COMMAND` makes one");
    if (text_equal(runs.items->items[0]->job, runs.items[runs.count - 1].items[0]->job))
        return 0;
    FOREACH (run, runs.items, MIN(runs.count, READING_CHOICES_MAX)) {
        CLEANUP_FREE char *address = run_address(run->items[0]->job, NULL);
        buffer_printf(&names, "%s%s", run == runs.items ? "" : ", ", address);
    }
    return error_set(error, -EINVAL, "there are %s%zu jobs; choose one with --job: %s",
                     runs.count >= READING_CHOICES_MAX ? "at least " : "", runs.count, names.data);
}

bool reading_is_array(const struct report_list *run) {
    assert(run && run->count > 0);
    return !text_equal(run->items[0]->run_id, run->items[run->count - 1]->run_id);
}

int reading_need_one_task(const struct report_list *reports, struct error *error) {
    assert(reports);
    int r = reading_need_one_run(reports, error);
    if (r < 0 || !reading_is_array(reports))
        return r;
    CLEANUP_FREE char *task = group_run_address(reports->items[0]);
    return error_set(error, -EINVAL,
                     "that run is an array, and this command shows one task; name one, like %s", task);
}

void reading_point_to_array(const char *name, const struct report_list *run) {
    assert(name && run);
    const struct report *task = run->count > 0 ? run->items[0] : NULL;
    const char *array_id = task ? text_map_get(&task->scheduler, "array_id") : NULL;
    if (!array_id || !text_equal(name, task->job))
        return;
    /* Some schedulers give all the tasks the array's id for a run id, and then these are all of them. */
    const char *number = text_map_get(&task->scheduler, "array_task");
    FOREACH (report, run->items, run->count)
        if (!text_equal(text_map_get(&(*report)->scheduler, "array_task"), number))
            return;
    CLEANUP_FREE char *array = run_address_of_array(task->job, array_id);
    log_info("this is the task of an array that started last; --job %s shows them all", array);
}

struct source_query reading_query_again(const char *name, const struct report_list *run) {
    assert(run && run->count > 0);
    const struct report *report = run->items[0];
    CLEANUP_FREE char *whole = run_address(report->job, "");
    return (struct source_query){report->job, .run_id = report->run_id,
                                 .part = {text_equal(name, whole) ? PART_ALL : PART_AT, report->started_ms}};
}

int reading_print(struct buffer *result, struct error *error) {
    assert(result);
    /* Prometheus text has no escape for most control characters, nor JSON a need to escape them all. */
    for (char *line = isatty(STDOUT_FILENO) ? result->data : NULL, *end; line && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        text_make_printable(line);
        *end = '\n';
    }
    int r = file_write_all(STDOUT_FILENO, result->data, result->length);
    return r < 0 ? error_set(error, r, "cannot write the result: %m") : 0;
}
