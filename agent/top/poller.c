#include "agent/top/poller.h"

#include "core/base/clock.h"
#include "core/base/offload.h"

/* A larger run's history takes too long to read, so its bars and rates begin when the view does. */
#define SEEDED_ATTEMPTS_MAX 256

/* After a slow read the source rests this many times as long, up to a limit. */
#define REST_FACTOR 4
#define REST_MAX_NS (10 * NS_PER_S)

#define SLOW_NS (3 * NS_PER_S)

struct read {
    struct source *source;
    char *job, *focus;
    bool of_workers, first, abandoned;
    size_t listed_max;
    int64_t began_ns;
    struct offload *offload;
    int status;
    struct error error;
    struct feed_data data;
    struct trail_map seeded;
};

static void data_done(struct feed_data *data) {
    report_list_done(&data->whole);
    finding_list_done(&data->findings);
    group_list_done(&data->workers);
    report_list_done(&data->reports);
    run_summary_list_done(&data->runs);
}

/* History only adds to the view, so a failure to read it is passed over. */
static void seed(struct read *read) {
    CLEANUP(group_list_done) struct group_list runs = {0};
    group_reports(&read->data.reports, GROUP_BY_RUN, &runs);
    FOREACH (run, runs.items, runs.count) {
        bool wanted = read->job || group_latest(run)->state == REPORT_RUNNING;
        struct source_query query = {run->items[0]->job, NULL, &trail_keys, .run_id = run->items[0]->run_id};
        CLEANUP(history_done) struct history history = {0};
        if (wanted && run->count <= SEEDED_ATTEMPTS_MAX &&
            source_history(read->source, &query, &history, NULL) == 0)
            trail_map_seed(&read->seeded, run->items[0], &history);
    }
}

static void perform(void *argument) {
    struct read *read = argument;
    struct feed_data *data = &read->data;
    if (!read->of_workers) {
        read->status = source_runs(read->source, read->listed_max, &data->runs, &read->error);
        data->more = read->status == SOURCE_HAS_MORE;
        return;
    }
    struct source_query query = {read->job, NULL, &findings_series, read->listed_max};
    read->status = source_reports(read->source, &query, &data->reports, &read->error);
    data->more = read->status == SOURCE_HAS_MORE;
    if (read->status == 0 && read->focus) {
        query = (struct source_query){read->job, read->focus};
        int r = source_reports(read->source, &query, &data->whole, &read->error);
        read->status = r == -ENOENT ? 0 : r; /* the job's latest run may lack that worker */
    }
    group_reports(&data->reports, GROUP_BY_WORKER, &data->workers);
    findings_compute(&data->reports, &data->findings);
    if (read->first)
        seed(read);
}

static struct read *read_new(const struct feed *feed, bool of_workers) {
    struct read *read = NEW(struct read);
    *read = (struct read){feed->source,
                          xstrdup(feed->job),
                          xstrdup(feed->focus),
                          of_workers,
                          feed->read_ns == 0,
                          .listed_max = feed->listed_max,
                          .began_ns = clock_monotonic_ns()};
    return read;
}

static void read_free(struct read *read) {
    offload_release(read->offload);
    trail_map_done(&read->seeded);
    data_done(&read->data);
    free(read->job);
    free(read->focus);
    free(read);
}

/* A failed read leaves the data as it was. */
static void take(struct feed *feed, struct read *read) {
    feed->trouble = read->status < 0 ? read->error : (struct error){0};
    if (read->status < 0)
        return;
    data_done(&feed->data);
    feed->data = TAKE_VALUE(read->data, (struct feed_data){0});
    feed->read_ns = read->began_ns;
    if (read->first)
        feed->trails = TAKE_VALUE(read->seeded, (struct trail_map){0});
    trail_map_update(&feed->trails, &feed->data.reports);
}

static void read_again(struct feed *feed) {
    feed->due_ns = 0;
    if (feed->reading)
        feed->reading->abandoned = true;
}

void feed_choose(struct feed *feed, const char *job) {
    xreplace(&feed->job, job);
    data_done(&feed->data);
    trail_map_done(&feed->trails);
    xreplace(&feed->focus, NULL);
    feed->read_ns = 0;
    feed->trouble = (struct error){0};
    read_again(feed);
}

void feed_focus(struct feed *feed, const char *worker) {
    xreplace(&feed->focus, worker);
    report_list_done(&feed->data.whole);
    if (worker)
        read_again(feed);
}

void feed_list_more(struct feed *feed) {
    /* A second press must not double it again before the first has shown. */
    if (!TAKE_VALUE(feed->data.more, false))
        return;
    feed->listed_max *= 2;
    read_again(feed);
}

bool feed_step(struct feed *feed) {
    int64_t now_ns = clock_monotonic_ns();
    struct read *read = feed->reading;
    if (!read && now_ns >= feed->due_ns) {
        read = feed->reading = read_new(feed, feed->job);
        read->offload = offload_start(perform, NULL, read);
    }
    if (!read || !offload_wait(read->offload, 0))
        return false;
    if (!read->abandoned) {
        take(feed, read);
        int64_t rest_ns = MIN((now_ns - read->began_ns) * REST_FACTOR, REST_MAX_NS);
        feed->due_ns = saturating_add(now_ns, MAX(feed->interval_ns, rest_ns));
    }
    read_free(TAKE_POINTER(feed->reading));
    return true;
}

bool feed_is_stale(const struct feed *feed) {
    bool slow = feed->reading && clock_monotonic_ns() - feed->reading->began_ns > SLOW_NS;
    return feed->read_ns > 0 && (slow || *feed->trouble.text);
}

int feed_read_workers(struct feed *feed, struct error *error) {
    struct read *read = read_new(feed, true);
    perform(read);
    take(feed, read);
    int r = read->status;
    read_free(read);
    *error = feed->trouble;
    return r;
}

bool feed_done(struct feed *feed) {
    if (feed->reading)
        return false;
    feed_choose(feed, NULL);
    return true;
}
