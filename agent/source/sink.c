/* Reads jobs, reports and history from a sink. */
#include "agent/source/query.h"
#include "agent/source/sink_pages.h"
#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/json/lists.h"
#include "core/http/url.h"

#define RUNS_A_PAGE 1000
#define KEYS_A_REQUEST 16

static void add_selection(const struct selection *selection, struct buffer *url) {
    url_add_parameter(url, "job", selection->job);
    url_add_parameter(url, "run_id", selection->run_id);
    url_add_parameter(url, "worker", selection->worker);
    FOREACH (key, selection->keys->items, selection->keys->count)
        url_add_parameter(url, "key", *key);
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
        CLEANUP_FREE char *key = xasprintf("%zu:%s%s", strlen(entry->job), entry->job,
                                           collector->one_a_job ? "" : entry->ref ?: entry->run_id);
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

static const struct sink_route jobs_route = {"/v1/jobs", 16 << 20, read_runs};
static const struct sink_route pull_route = {"/v1/pull", HTTP_REPLY_BYTES_MAX, read_reports};
static const struct sink_route history_route = {"/v1/history", HTTP_REPLY_BYTES_MAX, read_history};

/* With `latest`, only each job's latest run is asked for. A sink of release 0.1.0 refuses that. */
static int fetch_runs(struct source *source, const char *job, bool latest, struct run_collector *collector,
                      struct error *error) {
    CLEANUP(buffer_done) struct buffer url = {0};
    /* One more than is wanted tells whether there are more. */
    size_t wanted = collector->count_max - collector->runs->count + 1;
    bool counted = collector->count_max > 0 && (latest || !collector->one_a_job);
    sink_start_url(source, &jobs_route, &url);
    url_add_parameter(&url, "job", job);
    url_add_parameter(&url, "latest", latest ? "1" : NULL);
    sink_add_count(&url, "limit", counted ? (int64_t)MIN(wanted, RUNS_A_PAGE) : RUNS_A_PAGE);
    struct part_choice part = {collector->one_a_job ? PART_ALL : PART_LATEST};
    return sink_fetch_part(source, &jobs_route, &url, part, collector, error);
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

/* A sink of release 0.1.0 gives all of a run with no id. Returns false if that lacks the part. */
static bool cut_here(const struct report_list *run, struct part_choice choice, struct run_part *ret) {
    struct run_cutter cutter = {0};
    int64_t now_ms = clock_wall_ms();
    FOREACH (report, run->items, run->count)
        run_cutter_add(&cutter, *report, (*report)->state, group_start_rank((*report)->started_ms, now_ms),
                       0);
    CLEANUP(run_parts_done) struct run_parts parts = {0};
    run_cutter_finish(&cutter, true, &parts);
    const struct run_part *part = run_parts_choose(&parts, choice);
    if (part)
        *ret = *part;
    return part;
}

static int pull(struct source *source, const struct selection *selection, struct report_list *reports,
                struct error *error) {
    CLEANUP(buffer_done) struct buffer url = {0};
    CLEANUP(report_list_done) struct report_list pulled = {0};
    sink_start_url(source, &pull_route, &url);
    add_selection(selection, &url);
    /* Readers make their own, and the sink would sum the whole run again for each page. */
    url_add_parameter(&url, "totals", "0");
    int r = sink_fetch_part(source, &pull_route, &url, selection->part, &pulled, error);
    group_drop_repeats(&pulled);
    struct run_part part = {INT64_MIN, INT64_MAX};
    bool uncut = source->is_released_sink && pulled.count > 0 && !*pulled.items[0]->run_id;
    if (uncut && selection->part.kind != PART_ALL && !cut_here(&pulled, selection->part, &part))
        return r;
    /* A sink that lacks the job "a@b" answers with the run "b" of the job "a". */
    FOREACH (report, pulled.items, pulled.count)
        if (text_equal((*report)->job, selection->job) && run_part_holds(&part, (*report)->started_ms))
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
    struct selection latest = *selection;
    FOREACH (entry, jobs.items, jobs.count) {
        latest.job = entry->job;
        r = r ?: pull(source, &latest, reports, error);
    }
    return r ?: collector.more ? SOURCE_HAS_MORE : 0;
}

static int sink_history(struct source *source, const struct selection *selection, struct history *history,
                        struct error *error) {
    const struct text_list *keys = selection->keys;
    int r = 0;
    for (size_t i = 0; r == 0 && (i == 0 || i < keys->count); i += KEYS_A_REQUEST) {
        CLEANUP(buffer_done) struct buffer url = {0};
        struct text_list some = {i > 0 ? keys->items + i : keys->items, MIN(keys->count - i, KEYS_A_REQUEST)};
        sink_start_url(source, &history_route, &url);
        add_selection(&(struct selection){selection->job, selection->run_id, selection->worker, &some}, &url);
        r = sink_fetch_part(source, &history_route, &url, selection->part, history, error);
    }
    return r;
}

const struct source_kind source_sink = {sink_runs, sink_reports, sink_history, sink_search, sink_usage};
