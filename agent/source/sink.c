/* Reads a sink, page by page. */
#include <search.h>

#include "agent/source/kind.h"
#include "agent/source/source.h"
#include "core/analysis/group.h"
#include "core/base/text.h"
#include "core/format/json/lists.h"
#include "core/http/url.h"

/* For all the pages of one list. */
#define LIST_BYTES_MAX (1 << 30)
#define LIST_PAGES_MAX 4096

#define RUNS_A_PAGE 1000
#define KEYS_A_REQUEST 16

/* A `read` returns this when it wants no more pages. */
#define PAGE_ENOUGH 1

struct route {
    const char *path;
    size_t page_bytes_max;
    int (*read)(const struct buffer *page, void *into, char **ret_next, struct error *error);
};

/* Starts as {0}, and owns copies. */
struct text_set {
    void *tree;
    size_t count;
};

static void text_set_done(struct text_set *set) {
    tdestroy(set->tree, free);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool text_set_has(const struct text_set *set, const char *text) {
    return tfind(text, &set->tree, compare_texts);
}

/* Returns false if the text was there already. */
static bool text_set_add(struct text_set *set, const char *text) {
    if (text_set_has(set, text))
        return false;
    set->count++;
    char **added = xcheck(tsearch(text, &set->tree, compare_texts));
    *added = xstrdup(text);
    return true;
}

static void start_url(const struct source *source, const struct route *route, struct buffer *url) {
    CLEANUP_FREE char *base = url_join(source->location, route->path);
    buffer_puts(url, base);
}

static void add_selection(const struct selection *selection, struct buffer *url) {
    url_add_parameter(url, "job", selection->job);
    url_add_parameter(url, "run_id", selection->run_id);
    url_add_parameter(url, "worker", selection->worker);
    FOREACH (key, selection->keys->items, selection->keys->count)
        url_add_parameter(url, "key", *key);
}

/* A sink's 404 names the job that it lacks. Any other 404 means that the URL is wrong. */
static bool is_no_such_job(const struct http_response *response) {
    json_auto_t *object = json_loadb(response->body.data, response->body.length, 0, NULL);
    return response->status == 404 &&
           strstr(json_string_value(json_object_get(object, "error")) ?: "", "job \"");
}

static int check_progress(struct text_set *cursors, const char *cursor, size_t bytes, struct error *error) {
    if (!text_set_add(cursors, cursor))
        return error_set(error, -EPROTO, "it gives the same page again and again");
    if (cursors->count >= LIST_PAGES_MAX || bytes > LIST_BYTES_MAX)
        return error_set(error, -EFBIG, "its list goes on past the limit of %d pages or 1 GiB",
                         LIST_PAGES_MAX);
    return 0;
}

/* Reads the pages of a list. Returns -EINVAL if the sink refuses a parameter, and -EIO for other failures. */
static int fetch(struct source *source, const struct route *route, struct buffer *url, void *into,
                 struct error *error) {
    CLEANUP(text_set_done) struct text_set cursors = {0};
    for (size_t bytes = 0, url_length = url->length;;) {
        CLEANUP_FREE char *cursor = NULL;
        CLEANUP(http_response_done) struct http_response response = {0};
        struct http_request request = {.url = url->data, .reply_bytes_max = route->page_bytes_max};
        int r = http_client_send(source->client, &request, &response, error);
        /* On a later page it means that retention has dropped the run, and the earlier pages are only a part.
         */
        if (r == 0 && cursors.count == 0 && is_no_such_job(&response))
            return 0;
        if (r == 0 && response.status != 200) {
            http_response_explain(&response, error);
            r = -EIO;
        }
        bytes += response.body.length;
        r = r ?: route->read(&response.body, into, &cursor, error);
        if (r == PAGE_ENOUGH || (r == 0 && !cursor))
            return 0;
        r = r ?: check_progress(&cursors, cursor, bytes, error);
        if (r < 0)
            return error_wrap(error, response.status == 400 ? -EINVAL : -EIO,
                              "cannot read %s: ", source->name);
        buffer_truncate(url, url_length);
        url_add_parameter(url, "cursor", cursor);
    }
}

/* Collects runs, newest first, and passes over those that it has. */
struct run_collector {
    struct run_summary_list *runs;
    size_t count_max; /* 0 for no limit */
    bool one_a_job;
    struct text_set seen;
    bool more;
};

static void run_collector_done(struct run_collector *collector) {
    text_set_done(&collector->seen);
}

static int read_runs(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    struct run_collector *collector = into;
    CLEANUP(run_summary_list_done) struct run_summary_list entries = {0};
    int r = json_read_jobs(page->data, page->length, &entries, ret_next, error);
    FOREACH (entry, entries.items, r < 0 ? 0 : entries.count) {
        CLEANUP_FREE char *key =
            xasprintf("%zu:%s%s", strlen(entry->job), entry->job, collector->one_a_job ? "" : entry->run_id);
        if (text_set_has(&collector->seen, key))
            continue;
        if (collector->count_max > 0 && collector->runs->count == collector->count_max) {
            collector->more = true;
            return PAGE_ENOUGH;
        }
        text_set_add(&collector->seen, key);
        APPEND(collector->runs, TAKE_VALUE(*entry, (struct run_summary){0}));
    }
    return r;
}

static int read_reports(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    return json_read_page(page->data, page->length, into, ret_next, error);
}

static int read_history(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    return json_read_history(page->data, page->length, into, ret_next, error);
}

static const struct route jobs_route = {"/v1/jobs", 16 << 20, read_runs};
static const struct route pull_route = {"/v1/pull", HTTP_REPLY_BYTES_MAX, read_reports};
static const struct route history_route = {"/v1/history", HTTP_REPLY_BYTES_MAX, read_history};

/* With `latest`, only each job's latest run is asked for. A sink of release 0.1.0 refuses that. */
static int fetch_runs(struct source *source, const char *job, bool latest, struct run_collector *collector,
                      struct error *error) {
    CLEANUP(buffer_done) struct buffer url = {0};
    /* One more than is wanted tells whether there are more. */
    size_t wanted = collector->count_max - collector->runs->count + 1;
    bool counted = collector->count_max > 0 && (latest || !collector->one_a_job);
    CLEANUP_FREE char *limit = xasprintf("%zu", counted ? MIN(wanted, RUNS_A_PAGE) : RUNS_A_PAGE);
    start_url(source, &jobs_route, &url);
    url_add_parameter(&url, "job", job);
    url_add_parameter(&url, "latest", latest ? "1" : NULL);
    url_add_parameter(&url, "limit", limit);
    return fetch(source, &jobs_route, &url, collector, error);
}

static int sink_runs(struct source *source, const char *job, size_t count_max, struct run_summary_list *runs,
                     struct error *error) {
    CLEANUP(run_collector_done) struct run_collector collector = {runs, count_max};
    int r = fetch_runs(source, job, false, &collector, error);
    if (r < 0 || !collector.more)
        return r;
    /* One job with many short runs must not push all the others off the list. */
    collector.count_max *= 2;
    r = job ? 0 : fetch_runs(source, NULL, true, &collector, error);
    return r < 0 && r != -EINVAL ? r : SOURCE_HAS_MORE;
}

static int pull(struct source *source, const struct selection *selection, struct report_list *reports,
                struct error *error) {
    CLEANUP(buffer_done) struct buffer url = {0};
    CLEANUP(report_list_done) struct report_list pulled = {0};
    start_url(source, &pull_route, &url);
    add_selection(selection, &url);
    /* Readers make their own, and the sink would sum the whole run again for each page. */
    url_add_parameter(&url, "totals", "0");
    int r = fetch(source, &pull_route, &url, &pulled, error);
    group_drop_repeats(&pulled);
    /* A sink that lacks the job "a@b" answers with the run "b" of the job "a". */
    FOREACH (report, pulled.items, pulled.count)
        if (text_equal((*report)->job, selection->job))
            APPEND(reports, report_ref(*report));
    return r;
}

static int sink_reports(struct source *source, const struct selection *selection, struct report_list *reports,
                        struct error *error) {
    if (selection->job)
        return pull(source, selection, reports, error);
    CLEANUP(run_summary_list_done) struct run_summary_list jobs = {0};
    CLEANUP(run_collector_done) struct run_collector collector = {&jobs, selection->jobs_max, true};
    int r = fetch_runs(source, NULL, true, &collector, error);
    if (r == -EINVAL)
        r = fetch_runs(source, NULL, false, &collector, error);
    FOREACH (entry, jobs.items, jobs.count)
        r = r
                ?: pull(source, &(struct selection){entry->job, NULL, selection->worker, selection->keys},
                        reports, error);
    return r ?: collector.more ? SOURCE_HAS_MORE : 0;
}

static int sink_history(struct source *source, const struct selection *selection, struct history *history,
                        struct error *error) {
    const struct text_list *keys = selection->keys;
    int r = 0;
    for (size_t i = 0; r == 0 && (i == 0 || i < keys->count); i += KEYS_A_REQUEST) {
        CLEANUP(buffer_done) struct buffer url = {0};
        struct text_list some = {i > 0 ? keys->items + i : keys->items, MIN(keys->count - i, KEYS_A_REQUEST)};
        start_url(source, &history_route, &url);
        add_selection(&(struct selection){selection->job, selection->run_id, selection->worker, &some}, &url);
        r = fetch(source, &history_route, &url, history, error);
    }
    return r;
}

const struct source_kind source_sink = {sink_runs, sink_reports, sink_history};
