#include "agent/cli/source.h"

#include <sys/stat.h>

#include "agent/cli/source_kind.h"
#include "agent/output/state_dir.h"
#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/http/url.h"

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
    return source->name;
}

static int compare_runs(const void *left, const void *right) {
    const struct job_entry *a = left, *b = right;
    int order = strverscmp(a->job, b->job);
    order = order ?: (a->started_ms < b->started_ms) - (a->started_ms > b->started_ms);
    return order ?: strcmp(b->run_id, a->run_id);
}

int source_runs(struct source *source, struct job_list *runs, struct error *error) {
    int r = source->kind->runs(source, runs, error);
    if (runs->count > 0)
        qsort(runs->items, runs->count, sizeof(*runs->items), compare_runs);
    return r;
}

static struct selection select_all_of(const struct source_query *query) {
    static const struct text_list no_keys;
    return (struct selection){query->job, NULL, query->worker, query->keys ?: &no_keys};
}

/* Names may hold '@' themselves, so each reading of JOB@RUN_ID is tried until one finds something. */
static int find_reports(struct source *source, const struct source_query *query, struct report_list *found,
                        struct error *error) {
    struct selection selection = select_all_of(query);
    for (const char *at = query->job; at && *at && (at = strchr(at + 1, '@'));) {
        CLEANUP_FREE char *job = xstrndup(query->job, (size_t)(at - query->job));
        struct selection run = {job, at + 1, selection.worker, selection.keys};
        int r = source->kind->reports(source, &run, found, error);
        if (r < 0 || found->count > 0)
            return r;
    }
    int r = source->kind->reports(source, &selection, found, error);
    if (r < 0 || found->count > 0 || (!query->job && !query->worker))
        return r;
    if (!query->worker)
        return error_set(error, -ENOENT, "no job \"%s\" in %s", query->job, source->name);
    if (!query->job)
        return error_set(error, -ENOENT, "no worker \"%s\" in %s", query->worker, source->name);
    return error_set(error, -ENOENT, "no worker \"%s\" of a job \"%s\" in %s", query->worker, query->job,
                     source->name);
}

int source_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                   struct error *error) {
    CLEANUP(report_list_done) struct report_list found = {0};
    int r = find_reports(source, query, &found, error);
    if (r < 0)
        return r;
    CLEANUP(group_list_done) struct group_list groups;
    group_reports(&found, GROUP_BY_RUN, &groups);
    FOREACH (report, groups.sorted, found.count)
        APPEND(reports, report_ref(*report));
    return 0;
}

int source_history(struct source *source, const struct source_query *query, struct history *history,
                   struct error *error) {
    CLEANUP(report_list_done) struct report_list found = {0};
    struct selection selection = select_all_of(query);
    /* This only finds the run, and all the keys might not fit in one URL. */
    struct text_list first_key = {selection.keys->items, MIN(selection.keys->count, 1)};
    int r =
        find_reports(source, &(struct source_query){query->job, query->worker, &first_key}, &found, error);
    if (r < 0 || found.count == 0)
        return r;
    selection.job = found.items[0]->job;
    selection.run_id = found.items[0]->run_id;
    return source->kind->history(source, &selection, history, error);
}
