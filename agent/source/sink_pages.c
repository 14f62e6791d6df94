#include "agent/source/sink_pages.h"

#include <inttypes.h>
#include <jansson.h>
#include <search.h>

#include "core/http/url.h"

/* For all the pages of one list. */
#define LIST_BYTES_MAX (1 << 30)
#define LIST_PAGES_MAX 4096

void text_set_done(struct text_set *set) {
    tdestroy(set->tree, free);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

bool text_set_has(const struct text_set *set, const char *text) {
    return tfind(text, &set->tree, compare_texts);
}

bool text_set_add(struct text_set *set, const char *text) {
    if (text_set_has(set, text))
        return false;
    set->count++;
    char **added = xcheck(tsearch(text, &set->tree, compare_texts));
    *added = xstrdup(text);
    return true;
}

void sink_start_url(const struct source *source, const struct sink_route *route, struct buffer *url) {
    CLEANUP_FREE char *base = url_join(source->location, route->path);
    buffer_puts(url, base);
}

void sink_add_count(struct buffer *url, const char *name, int64_t count) {
    CLEANUP_FREE char *text = xasprintf("%" PRId64, count);
    url_add_parameter(url, name, text);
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

int sink_fetch(struct source *source, const struct sink_route *route, struct buffer *url, void *into,
               struct error *error) {
    return sink_fetch_from(source, route, url, NULL, into, error);
}

int sink_fetch_from(struct source *source, const struct sink_route *route, struct buffer *url,
                    const char *first_cursor, void *into, struct error *error) {
    CLEANUP(text_set_done) struct text_set cursors = {0};
    size_t url_length = url->length;
    url_add_parameter(url, "cursor", first_cursor);
    for (size_t bytes = 0;;) {
        CLEANUP_FREE char *cursor = NULL;
        CLEANUP(http_response_done) struct http_response response = {0};
        struct http_request request = {.url = url->data, .reply_bytes_max = route->page_bytes_max};
        int r = http_client_send(source->client, &request, &response, error);
        /* On a later page it means that retention has dropped the run, and the earlier pages are only a part.
         */
        if (r == 0 && cursors.count == 0 && is_no_such_job(&response))
            return 0;
        if (r == 0 && response.status == 404 && route->is_new)
            r = error_set(error, -EIO, "it has no %s; check the URL, or upgrade a sink of release 0.1.0",
                          route->path);
        if (r == 0 && response.status != 200) {
            struct error refusal;
            http_response_explain(&response, &refusal);
            r = error_set(error, -EIO, "%s%s", refusal.text,
                          response.status == 401 ? "; --token-file names a file that holds the read token"
                                                 : "");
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

int sink_fetch_part(struct source *source, const struct sink_route *route, struct buffer *url,
                    struct part_choice part, void *into, struct error *error) {
    size_t length = url->length;
    if (part.kind == PART_ALL || source->is_released_sink)
        return sink_fetch(source, route, url, into, error);
    if (part.kind == PART_AT)
        sink_add_count(url, "part", part.at_ms);
    else
        url_add_parameter(url, "part", "latest");
    int r = sink_fetch(source, route, url, into, error);
    if (r != -EINVAL)
        return r;
    source->is_released_sink = true;
    buffer_truncate(url, length);
    return sink_fetch(source, route, url, into, error);
}
