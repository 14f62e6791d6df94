#include "agent/source/source.h"

#include <assert.h>
#include <sys/stat.h>

#include "agent/source/kind.h"
#include "agent/state/state_dir.h"
#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/http/url.h"
#include "core/model/run_address.h"

const struct config_field source_fields[] = {
    {"state_dir", CONFIG_TEXT, offsetof(struct source_options, state_dir), "DIR", STATE_DIR_HELP},
    {"http", CONFIG_INCLUDE, offsetof(struct source_options, http), .fields = http_sink_fields},
    {0},
};

/* A bare word may be meant as a job. A path with a colon may be a URL whose scheme is missing or mistyped,
 * and so hold a password or a token. */
static int refuse_path(const char *path, int code, struct error *error) {
    if (!strpbrk(path, ":/.?"))
        return error_set(error, code, "cannot read %s: %m; if that is a job, write --job %s", path, path);
    if (!strchr(path, ':'))
        return error_set(error, code, "cannot read %s: %m", path);
    const char *at = strrchr(path, '@'), *shown = at ?: path;
    return error_set(error, code, "cannot read %s%.*s: %m; a sink's URL starts with http:// or https://",
                     at ? "..." : "", (int)strcspn(shown, "?"), shown);
}

static int open_location(struct source *source, const struct source_options *options, struct error *error) {
    struct stat status;
    if (url_is_http(source->location)) {
        source->kind = &source_sink;
        source->name = url_redact(source->location);
        source->client = http_client_new(&options->http, -1);
        return url_check(&source->location, error);
    }
    source->kind = &source_file;
    if (text_equal(source->location, "-")) {
        source->name = xstrdup("standard input");
        return 0;
    }
    source->name = xstrdup(source->location);
    if (stat(source->location, &status) < 0)
        return refuse_path(source->location, -errno, error);
    if (S_ISDIR(status.st_mode))
        source->kind = &source_directory;
    return 0;
}

int source_open(const char *location, const struct source_options *options, struct source **ret,
                struct error *error) {
    assert(options && ret);
    CLEANUP(source_freep) struct source *source = NEW(struct source);
    int r;
    if (location) {
        source->location = xstrdup(location);
        r = open_location(source, options, error);
    } else {
        r = state_dir_find(options->state_dir, &source->location, error);
        source->kind = &source_directory;
        source->name = xstrdup(source->location);
    }
    if (r < 0)
        return r;
    *ret = TAKE_POINTER(source);
    return 0;
}

void source_free(struct source *source) {
    if (!source)
        return;
    http_client_free(source->client);
    buffer_done(&source->piped);
    free(source->location);
    free(source->name);
    free(source);
}

const char *source_name(const struct source *source) {
    assert(source);
    return source->name;
}

static int compare_runs(const void *left, const void *right) {
    const struct run_summary *a = left, *b = right;
    int order = strverscmp(a->job, b->job);
    order = order ?: (a->started_ms < b->started_ms) - (a->started_ms > b->started_ms);
    return order ?: strcmp(b->run_id, a->run_id);
}

int source_runs(struct source *source, size_t count_max, struct run_summary_list *runs, struct error *error) {
    assert(source && runs);
    int r = source->kind->runs(source, NULL, count_max, runs, error);
    if (runs->count > 0)
        qsort(runs->items, runs->count, sizeof(*runs->items), compare_runs);
    return r;
}

static struct selection select_all_of(const struct source_query *query) {
    static const struct text_list no_keys;
    return (struct selection){query->job, query->run_id, query->worker, query->keys ?: &no_keys,
                              query->jobs_max};
}

static bool is_there(struct source *source, const struct run_name *reading) {
    CLEANUP(run_summary_list_done) struct run_summary_list runs = {0};
    CLEANUP(report_list_done) struct report_list reports = {0};
    struct selection run = {reading->job, reading->run_id, NULL,
                            &(struct text_list){(char *[]){"cpu_ns"}, 1}};
    if (reading->run_id)
        source->kind->reports(source, &run, &reports, NULL);
    else
        source->kind->runs(source, reading->job, 1, &runs, NULL);
    return runs.count + reports.count > 0;
}

static int refuse_query(struct source *source, const struct source_query *query,
                        const struct run_names *readings, struct error *error) {
    FOREACH (reading, readings->items, query->worker || query->run_id ? 0 : readings->count)
        if (reading->run_id && is_there(source, &(struct run_name){reading->job}))
            return error_set(error, -ENOENT, "no job \"%s\" in %s; the job \"%s\" has no run \"%s\"",
                             query->job, source->name, reading->job, reading->run_id);
    if (!query->worker)
        return error_set(error, -ENOENT, "no job \"%s\" in %s", query->job, source->name);
    if (!query->job)
        return error_set(error, -ENOENT, "no worker \"%s\" in %s", query->worker, source->name);
    return error_set(error, -ENOENT, "no worker \"%s\" of a job \"%s\" in %s", query->worker, query->job,
                     source->name);
}

static int find_reports(struct source *source, const struct source_query *query, struct report_list *found,
                        struct error *error) {
    CLEANUP(run_names_done) struct run_names readings = {0};
    if (query->job && !query->run_id)
        run_address_parse(query->job, &readings);
    else
        APPEND(&readings, (struct run_name){xstrdup(query->job), query->run_id});
    FOREACH (reading, readings.items, readings.count) {
        struct selection selection = select_all_of(query);
        selection.job = reading->job;
        selection.run_id = reading->run_id;
        int r = source->kind->reports(source, &selection, found, error);
        if (r < 0 || found->count > 0)
            return r;
    }
    return query->job || query->worker ? refuse_query(source, query, &readings, error) : 0;
}

int source_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                   struct error *error) {
    assert(source && query && reports);
    CLEANUP(report_list_done) struct report_list found = {0};
    int r = find_reports(source, query, &found, error);
    if (r < 0)
        return r;
    CLEANUP(group_list_done) struct group_list groups;
    group_reports(&found, GROUP_BY_RUN, &groups);
    FOREACH (report, groups.sorted, found.count)
        APPEND(reports, report_ref(*report));
    return r;
}

char *source_other_reading(struct source *source, const char *name, const struct report *found) {
    assert(source && name && found);
    CLEANUP(run_names_done) struct run_names readings = {0};
    run_address_parse(name, &readings);
    /* The readings before the one that was found have been tried. */
    bool untried = false;
    FOREACH (reading, readings.items, readings.count) {
        if (untried && is_there(source, reading))
            return run_address(reading->job, reading->run_id);
        untried |= text_equal(reading->job, found->job);
    }
    return NULL;
}

int source_history(struct source *source, const struct source_query *query, struct history *history,
                   struct error *error) {
    assert(source && query && history);
    CLEANUP(report_list_done) struct report_list found = {0};
    struct selection selection = select_all_of(query);
    if (!query->run_id) {
        int r = find_reports(source, &(struct source_query){query->job, query->worker}, &found, error);
        if (r < 0 || found.count == 0)
            return r;
        selection.job = found.items[0]->job;
        selection.run_id = found.items[0]->run_id;
    }
    return source->kind->history(source, &selection, history, error);
}
