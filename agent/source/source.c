#include "agent/source/source.h"

#include <assert.h>
#include <sys/stat.h>

#include "agent/source/listing.h"
#include "agent/source/lookup.h"
#include "agent/state/state_dir.h"
#include "core/analysis/group.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/http/url.h"
#include "core/model/run_address.h"

#define SINK_VARIABLE "PROCTALLY_SINK"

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

static int open_sink(struct source *source, struct error *error) {
    source->kind = &source_sink;
    source->name = url_redact(source->location);
    source->client = http_client_new(source->http, -1);
    return url_check(&source->location, error);
}

static int open_location(struct source *source, struct error *error) {
    struct stat status;
    if (url_is_http(source->location))
        return open_sink(source, error);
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
    source->http = &options->http;
    int r;
    if (location) {
        source->location = xstrdup(location);
        r = open_location(source, error);
    } else {
        r = state_dir_find(options->state_dir, &source->location, error);
        source->kind = &source_directory;
        source->name = xstrdup(source->location);
        source->fallback = getenv(SINK_VARIABLE);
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

bool source_is_sink(const struct source *source) {
    assert(source);
    return source->kind == &source_sink;
}

/* Takes the outcome of a question. Returns true if the source has turned into the sink, to be asked again. */
static bool turns_to_sink(struct source *source, int *status, bool found, const char *job,
                          struct error *error) {
    const char *url = TAKE_POINTER(source->fallback);
    if (text_is_empty(url) || found || (*status < 0 && *status != -ENOENT))
        return false;
    if (url_check(&url, error) < 0) {
        *status = error_wrap(error, -EINVAL,
                             "nothing matches in %s, and " SINK_VARIABLE " cannot be tried: ", source->name);
        return false;
    }
    CLEANUP_FREE char *directory = TAKE_POINTER(source->name);
    xreplace(&source->location, url);
    *status = open_sink(source, error);
    log_info("%s%s%s in %s; reading the sink in " SINK_VARIABLE ", %s", job ? "no match for \"" : "no match",
             job ?: "", job ? "\"" : "", directory, source->name);
    return *status == 0;
}

int source_settle(struct source *source, const char *job, struct error *error) {
    assert(source);
    if (text_is_empty(source->fallback))
        return 0;
    CLEANUP(report_list_done) struct report_list found = {0};
    int r = lookup_reports(source, &(struct source_query){job, .jobs_max = 1}, &found, &(bool){0}, error);
    turns_to_sink(source, &r, found.count > 0, job, error);
    return r == -ENOENT ? 0 : MIN(r, 0);
}

static int compare_runs(const void *left, const void *right) {
    const struct run_summary *a = left, *b = right;
    return strverscmp(a->job, b->job)
               ?: run_place_compare(&(struct run_place){a->job, a->run_id, a->started_ms},
                                    &(struct run_place){b->job, b->run_id, b->started_ms});
}

int source_runs(struct source *source, size_t count_max, struct run_summary_list *runs, struct error *error) {
    assert(source && runs);
    int r = source->kind->runs(source, NULL, count_max, runs, error);
    if (turns_to_sink(source, &r, runs->count > 0, NULL, error))
        r = source->kind->runs(source, NULL, count_max, runs, error);
    if (runs->count > 0)
        qsort(runs->items, runs->count, sizeof(*runs->items), compare_runs);
    return r;
}

static void warn_of_damage(const struct source *source, int64_t damaged) {
    if (damaged > 0)
        log_warning("the summaries of some runs in %s are damaged, and those runs are left out",
                    source->name);
}

int source_search(struct source *source, const struct run_search *search, struct run_page *ret,
                  struct error *error) {
    assert(source && search && ret);
    int r = source->kind->search(source, search, ret, error);
    if (turns_to_sink(source, &r, ret->runs.count > 0, search->filter.job, error))
        r = source->kind->search(source, search, ret, error);
    warn_of_damage(source, ret->damaged);
    return r;
}

int source_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
                 struct error *error) {
    assert(source && query && ret);
    int r = source->kind->usage(source, query, ret, error);
    if (turns_to_sink(source, &r, ret->rows.count > 0, query->filter.job, error))
        r = source->kind->usage(source, query, ret, error);
    warn_of_damage(source, ret->damaged);
    return r;
}

static int find_reports(struct source *source, const struct source_query *query, struct report_list *found,
                        bool *ret_whole, struct error *error) {
    int r = lookup_reports(source, query, found, ret_whole, error);
    if (turns_to_sink(source, &r, found->count > 0, query->job, error))
        r = lookup_reports(source, query, found, ret_whole, error);
    return r;
}

int source_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                   struct error *error) {
    assert(source && query && reports);
    CLEANUP(report_list_done) struct report_list found = {0};
    int r = find_reports(source, query, &found, &(bool){0}, error);
    if (r < 0)
        return r;
    CLEANUP(group_list_done) struct group_list groups;
    group_reports(&found, GROUP_BY_RUN, &groups);
    FOREACH (report, groups.sorted, found.count)
        APPEND(reports, report_ref(*report));
    return r;
}

int source_reports_of(struct source *source, const struct run_record *run, struct report_list *reports,
                      struct error *error) {
    assert(source && run && reports);
    return lookup_listed(source, run, reports, error);
}

void source_hold(struct source *source) {
    run_listing_hold(source);
}

void source_release(struct source *source) {
    run_listing_release(source);
}

char *source_other_reading(struct source *source, const char *name, const struct report *found) {
    assert(source && name && found);
    CLEANUP(run_names_done) struct run_names readings = {0};
    run_address_parse(name, &readings);
    /* The readings before the one that was found have been tried. */
    bool untried = false;
    FOREACH (reading, readings.items, readings.count) {
        if (untried && lookup_is_there(source, reading->job, reading->run_id))
            return run_address(reading->job, reading->run_id);
        untried |= text_equal(reading->job, found->job);
    }
    return NULL;
}

int source_history(struct source *source, const struct source_query *query, struct history *history,
                   struct error *error) {
    assert(source && query && history);
    static const struct text_list no_keys;
    struct selection selection = {query->job, query->run_id, query->worker, query->keys ?: &no_keys,
                                  .part = query->part};
    if (query->run_id)
        return source->kind->history(source, &selection, history, error);

    CLEANUP(report_list_done) struct report_list found = {0};
    bool whole;
    int r = find_reports(source, &(struct source_query){query->job, query->worker, .uncut = query->uncut},
                         &found, &whole, error);
    CLEANUP(group_list_done) struct group_list runs;
    group_reports(&found, GROUP_BY_RUN, &runs);
    FOREACH (run, runs.items, runs.count) {
        selection.job = run->items[0]->job;
        selection.run_id = run->items[0]->run_id;
        selection.part = (struct part_choice){whole ? PART_ALL : PART_AT, run->items[0]->started_ms};
        r = r ?: source->kind->history(source, &selection, history, error);
    }
    return r;
}
