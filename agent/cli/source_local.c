/* Dump files and state directories, which are read whole and then narrowed down as a sink would. */
#include <sys/stat.h>

#include "agent/cli/source_kind.h"
#include "agent/output/journal.h"
#include "agent/output/state_dir.h"
#include "core/analysis/group.h"
#include "core/analysis/totals.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/format/json.h"
#include "core/model/key.h"
#include "core/model/thinning.h"

#define DOCUMENT_BYTES_MAX (1 << 30)

static int load_file(struct source *source, struct report_list *reports, struct error *error) {
    CLEANUP(buffer_done) struct buffer fresh = {0};
    struct stat status;
    bool input = text_equal(source->location, "-");
    bool once = input || (stat(source->location, &status) == 0 && !S_ISREG(status.st_mode));
    struct buffer *text = once ? &source->piped : &fresh;
    int r = 0;
    if (!text->data)
        r = input ? file_read_fd(STDIN_FILENO, DOCUMENT_BYTES_MAX, text)
                  : file_read(source->location, DOCUMENT_BYTES_MAX, text);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", source->name);
    r = json_read_document(text->data, text->length, reports, error);
    return r < 0 ? error_wrap(error, r, "%s: ", source->name) : 0;
}

static int load_host(const char *folder, const char *job, struct report_list *reports, struct error *error) {
    CLEANUP_FREE char *path = xasprintf("%s/" JOURNAL_FOLDER, folder);
    CLEANUP(text_list_done) struct text_list files = {0};
    int r = path_list(path, &files);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    FOREACH (file, files.items, files.count) {
        struct journal_name name;
        struct report *report;
        if (!journal_name_parse(*file, &name) || (job && !journal_name_is_of_job(&name, job)))
            continue;
        r = journal_read_latest(folder, &name, &report);
        if (r == 0)
            APPEND(reports, report);
        else if (r != -ENOENT)
            return error_set(error, r, "cannot read %s/%s: %m", path, *file);
    }
    return 0;
}

/* Adds at least the reports of `job`, or of all jobs if that is NULL. */
static int load(struct source *source, const char *job, struct report_list *reports, struct error *error) {
    CLEANUP(text_list_done) struct text_list folders = {0};
    int r = source->kind == &source_file ? load_file(source, reports, error)
                                         : state_dir_hosts(source->location, &folders, error);
    FOREACH (folder, folders.items, folders.count)
        r = r ?: load_host(*folder, job, reports, error);
    int64_t now_ms = clock_wall_ms();
    FOREACH (report, reports->items, reports->count)
        if ((*report)->state == REPORT_RUNNING && now_ms - (*report)->time_ms > report_patience_ms(*report))
            (*report)->state = REPORT_LOST;
    return r;
}

int source_local_reports(const struct source_options *options, struct report_list *reports,
                         struct error *error) {
    CLEANUP(source_freep) struct source *source = NULL;
    return source_open(NULL, options, &source, error) ?: load(source, NULL, reports, error);
}

static bool is_wanted(const char *key, const struct text_list *keys) {
    FOREACH (wanted, keys->items, keys->count)
        if (text_equal(key, *wanted) || key_has_name(key, *wanted))
            return true;
    return keys->count == 0;
}

static void keep_keys(struct measures *measures, const struct text_list *keys) {
    struct series_map *maps[] = {&measures->counters, &measures->gauges, &measures->peaks};
    FOREACH (map, maps, ELEMENTSOF(maps))
        for (size_t i = (*map)->count; i-- > 0;)
            if (!is_wanted((*map)->items[i].key, keys))
                MAP_ERASE(*map, &(*map)->items[i]);
    for (size_t i = measures->summaries.count; i-- > 0;) {
        struct summary *summary = &measures->summaries.items[i];
        if (!is_wanted(summary->key, keys)) {
            sketch_done(&summary->sketch);
            MAP_ERASE(&measures->summaries, summary);
        }
    }
}

/* A job's latest run is the one in which an attempt started last. */
static int64_t last_start_ms(const struct report_list *run) {
    int64_t started_ms = 0;
    FOREACH (report, run->items, run->count)
        started_ms = MAX(started_ms, (*report)->started_ms);
    return started_ms;
}

static struct job_entry describe_run(const struct report_list *run) {
    struct job_entry entry = {xstrdup(run->items[0]->job), xstrdup(run->items[0]->run_id),
                              .attempts = (int64_t)run->count, .started_ms = INT64_MAX};
    FOREACH (report, run->items, run->count) {
        entry.started_ms = MIN(entry.started_ms, (*report)->started_ms);
        entry.time_ms = MAX(entry.time_ms, (*report)->time_ms);
    }
    CLEANUP(group_list_done) struct group_list workers;
    group_reports(run, GROUP_BY_WORKER, &workers);
    FOREACH (attempts, workers.items, workers.count)
        entry.workers[standing_of(group_latest(attempts))]++;

    struct text_list headlines = {(char **)job_headlines};
    while (job_headlines[headlines.count])
        headlines.count++;
    totals_compute(run, &entry.totals);
    keep_keys(&entry.totals, &headlines);
    return entry;
}

static int local_runs(struct source *source, struct job_list *runs, struct error *error) {
    CLEANUP(report_list_done) struct report_list all = {0};
    int r = load(source, NULL, &all, error);
    CLEANUP(group_list_done) struct group_list groups;
    group_reports(&all, GROUP_BY_RUN, &groups);
    FOREACH (run, groups.items, groups.count)
        APPEND(runs, describe_run(run));
    return r;
}

/* Moves past the runs of one job, and returns the one that is selected, if any. */
static const struct report_list *choose_run(const struct group_list *runs, size_t *index,
                                            const struct selection *selection) {
    const char *job = runs->items[*index].items[0]->job;
    const struct report_list *chosen = NULL;
    for (; *index < runs->count && text_equal(runs->items[*index].items[0]->job, job); ++*index) {
        const struct report_list *run = &runs->items[*index];
        if (selection->run_id ? text_equal(run->items[0]->run_id, selection->run_id)
                              : !chosen || last_start_ms(run) >= last_start_ms(chosen))
            chosen = run;
    }
    return !selection->job || text_equal(job, selection->job) ? chosen : NULL;
}

/* A document put together by hand may hold several reports of one attempt. */
static void add_latest(struct report_list *reports, struct report *report) {
    struct report **last = reports->count > 0 ? &reports->items[reports->count - 1] : NULL;
    if (!last || strcmp(journal_name_of(*last).text, journal_name_of(report).text) != 0) {
        APPEND(reports, report_ref(report));
    } else if (report->seq > (*last)->seq) {
        report_unref(*last);
        *last = report_ref(report);
    }
}

static int local_reports(struct source *source, const struct selection *selection,
                         struct report_list *reports, struct error *error) {
    CLEANUP(report_list_done) struct report_list all = {0};
    int r = load(source, selection->job, &all, error);
    CLEANUP(group_list_done) struct group_list runs;
    group_reports(&all, GROUP_BY_RUN, &runs);
    for (size_t index = 0; r == 0 && index < runs.count;) {
        const struct report_list *run = choose_run(&runs, &index, selection);
        FOREACH (report, run ? run->items : NULL, run->count) {
            if (selection->worker && !text_equal((*report)->worker, selection->worker))
                continue;
            keep_keys(&(*report)->measures, selection->keys);
            add_latest(reports, *report);
        }
    }
    return r;
}

/* Adds the lines of one attempt, from its reports in order. */
static void add_lines(const struct report_list *reports, const struct text_list *keys,
                      struct history *history) {
    CLEANUP(series_map_done) struct series_map line_numbers = {0};
    FOREACH (item, reports->items, reports->count) {
        const struct report *report = *item;
        const struct series_map *maps[] = {&report->measures.counters, &report->measures.gauges,
                                           &report->measures.peaks};
        FOREACH (map, maps, ELEMENTSOF(maps)) {
            FOREACH (series, (*map)->items, (*map)->count) {
                if (!is_wanted(series->key, keys))
                    continue;
                struct value *number = &MAP_ENSURE(&line_numbers, series->key)->value;
                if (number->integer == 0) {
                    history_add_line(history, report->worker, report->attempt, series->key);
                    number->integer = (int64_t)history->count;
                }
                APPEND(&history->items[number->integer - 1],
                       (struct history_point){report->time_ms, thinning_position_ms(report), series->value});
            }
        }
    }
}

static int local_history(struct source *source, const struct selection *selection, struct history *history,
                         struct error *error) {
    CLEANUP(report_list_done) struct report_list latest = {0};
    CLEANUP(text_list_done) struct text_list folders = {0};
    int r = local_reports(source, selection, &latest, error);
    if (r == 0 && source->kind == &source_directory)
        r = state_dir_hosts(source->location, &folders, error);
    FOREACH (report, latest.items, latest.count) {
        CLEANUP(report_list_done) struct report_list reports = {0};
        struct journal_name name = journal_name_of(*report);
        for (size_t i = 0; i < folders.count && reports.count == 0; i++)
            journal_read(folders.items[i], &name, -1, SIZE_MAX, &reports);
        if (reports.count == 0)
            APPEND(&reports, report_ref(*report));
        add_lines(&reports, selection->keys, history);
    }
    return r;
}

const struct source_kind source_file = {local_runs, local_reports, local_history};
const struct source_kind source_directory = {local_runs, local_reports, local_history};
