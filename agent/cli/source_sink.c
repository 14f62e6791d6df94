/* Reads a sink, page by page. */
#include "agent/cli/source_kind.h"
#include "core/base/text.h"
#include "core/format/json_lists.h"
#include "core/http/url.h"

#define PAGE_BYTES_MAX (1 << 30)
#define KEYS_A_REQUEST 16

typedef int page_reader(const struct buffer *page, void *into, char **ret_next, struct error *error);

static char *make_url(const struct source *source, const char *route, const struct selection *selection,
                      const char *cursor) {
    CLEANUP_FREE char *base = url_join(source->location, route);
    struct buffer url = {0};
    buffer_puts(&url, base);
    if (selection) {
        url_add_parameter(&url, "job", selection->job);
        url_add_parameter(&url, "run_id", selection->run_id);
        url_add_parameter(&url, "worker", selection->worker);
        FOREACH (key, selection->keys->items, selection->keys->count)
            url_add_parameter(&url, "key", *key);
    }
    /* Readers make their own, and the sink would sum the whole run again for each page. */
    url_add_parameter(&url, "totals", text_equal(route, "/v1/pull") ? "0" : NULL);
    url_add_parameter(&url, "cursor", cursor);
    return buffer_take(&url);
}

/* A sink's 404 names the job that it lacks. Any other 404 means that the URL is wrong. */
static bool is_no_such_job(const struct http_response *response) {
    json_auto_t *object = json_loadb(response->body.data, response->body.length, 0, NULL);
    return response->status == 404 &&
           strstr(json_string_value(json_object_get(object, "error")) ?: "", "job \"");
}

static int fetch(struct source *source, const char *route, const struct selection *selection,
                 page_reader *read_page, void *into, struct error *error) {
    CLEANUP_FREE char *cursor = NULL;
    do {
        CLEANUP_FREE char *url = make_url(source, route, selection, cursor), *before = TAKE_POINTER(cursor);
        CLEANUP(http_response_done) struct http_response response = {0};
        struct http_request request = {.url = url, .reply_bytes_max = PAGE_BYTES_MAX};
        int r = http_client_send(source->client, &request, &response, error);
        if (r == 0 && selection && is_no_such_job(&response))
            return 0;
        if (r == 0 && response.status != 200) {
            http_response_explain(&response, error);
            r = -EIO;
        }
        r = r ?: read_page(&response.body, into, &cursor, error);
        if (r == 0 && cursor && text_equal(cursor, before))
            r = error_set(error, -EPROTO, "it gives the same page again and again");
        if (r < 0)
            return error_wrap(error, -EIO, "cannot read %s: ", source->name);
    } while (cursor);
    return 0;
}

static int read_runs(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    return json_read_jobs(page->data, page->length, into, ret_next, error);
}

static int read_reports(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    return json_read_page(page->data, page->length, into, ret_next, error);
}

static int read_history(const struct buffer *page, void *into, char **ret_next, struct error *error) {
    return json_read_history(page->data, page->length, into, ret_next, error);
}

static int sink_runs(struct source *source, struct job_list *runs, struct error *error) {
    return fetch(source, "/v1/jobs", NULL, read_runs, runs, error);
}

static int sink_reports(struct source *source, const struct selection *selection, struct report_list *reports,
                        struct error *error) {
    if (selection->job)
        return fetch(source, "/v1/pull", selection, read_reports, reports, error);
    CLEANUP(job_list_done) struct job_list runs = {0};
    int r = source_runs(source, &runs, error);
    for (size_t i = 0; r == 0 && i < runs.count; i++) {
        struct selection job = {runs.items[i].job, NULL, selection->worker, selection->keys};
        if (i == 0 || !text_equal(job.job, runs.items[i - 1].job))
            r = sink_reports(source, &job, reports, error);
    }
    return r;
}

static int sink_history(struct source *source, const struct selection *selection, struct history *history,
                        struct error *error) {
    const struct text_list *keys = selection->keys;
    if (keys->count == 0)
        return fetch(source, "/v1/history", selection, read_history, history, error);
    int r = 0;
    for (size_t i = 0; r == 0 && i < keys->count; i += KEYS_A_REQUEST) {
        struct selection part = *selection;
        part.keys = &(struct text_list){keys->items + i, MIN(keys->count - i, KEYS_A_REQUEST)};
        r = fetch(source, "/v1/history", &part, read_history, history, error);
    }
    return r;
}

const struct source_kind source_sink = {sink_runs, sink_reports, sink_history};
