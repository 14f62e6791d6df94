/* Asks a sink for runs and for usage. */
#include <assert.h>

#include "agent/source/sink_pages.h"
#include "core/format/json/runs.h"
#include "core/format/json/usage.h"
#include "core/http/url.h"

#define RUNS_A_PAGE 500
#define ROWS_A_PAGE 10000

static void add_filter(const struct run_filter *filter, struct buffer *url) {
    url_add_parameter(url, "job", filter->job);
    url_add_parameter(url, "search", filter->search);
    FOREACH (label, filter->labels.items, filter->labels.count) {
        CLEANUP_FREE char *pair = xasprintf("%s=%s", label->key, label->value);
        url_add_parameter(url, "label", pair);
    }
    if (filter->since_ms > 0)
        sink_add_count(url, "since_ms", filter->since_ms);
    if (filter->until_ms > 0)
        sink_add_count(url, "until_ms", filter->until_ms);
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        if (filter->states & 1U << standing)
            url_add_parameter(url, "state", standing_name(standing));
}

struct wanted_runs {
    struct run_page *page;
    size_t limit;
};

static int read_runs(const struct buffer *text, void *into, char **ret_next, struct error *error) {
    const struct wanted_runs *wanted = into;
    struct run_page *page = wanted->page;
    int r = json_read_runs(text->data, text->length, page, error);
    if (r < 0 || page->runs.count < wanted->limit) {
        *ret_next = xstrdup(page->next);
        return r;
    }
    if (page->runs.count > wanted->limit)
        xreplace(&page->next, "");
    while (page->runs.count > wanted->limit)
        run_record_done(&page->runs.items[--page->runs.count]);
    return PAGE_ENOUGH;
}

static int read_usage(const struct buffer *text, void *into, char **ret_next, struct error *error) {
    return json_read_usage(text->data, text->length, into, ret_next, error);
}

static const struct sink_route runs_route = {"/v1/runs", HTTP_REPLY_BYTES_MAX, read_runs, true};
static const struct sink_route usage_route = {"/v1/usage", HTTP_REPLY_BYTES_MAX, read_usage, true};

int sink_search(struct source *source, const struct run_search *search, struct run_page *ret,
                struct error *error) {
    assert(source && search && ret);
    CLEANUP(buffer_done) struct buffer url = {0};
    sink_start_url(source, &runs_route, &url);
    add_filter(&search->filter, &url);
    url_add_parameter(&url, "array_id", search->array_id);
    sink_add_count(&url, "changes", search->marked);
    sink_add_count(&url, "offset", (int64_t)search->offset);
    sink_add_count(&url, "limit", (int64_t)MIN(search->limit, RUNS_A_PAGE));
    return sink_fetch_from(source, &runs_route, &url, search->cursor,
                           &(struct wanted_runs){ret, search->limit}, error);
}

int sink_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
               struct error *error) {
    assert(source && query && ret);
    CLEANUP(buffer_done) struct buffer url = {0};
    sink_start_url(source, &usage_route, &url);
    add_filter(&query->filter, &url);
    url_add_parameter(&url, "by", query->by);
    url_add_parameter(&url, "sort", usage_order_names[query->order]);
    sink_add_count(&url, "limit", ROWS_A_PAGE);
    return sink_fetch(source, &usage_route, &url, ret, error);
}
