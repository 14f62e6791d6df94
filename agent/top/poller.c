#include "agent/top/poller.h"

#include <assert.h>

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
    struct poller_data data;
    struct rates_map seeded;
};

static void data_done(struct poller_data *data) {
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
        struct source_query query = {run->items[0]->job, NULL, &recent_rates_keys,
                                     .run_id = run->items[0]->run_id,
                                     .part = {PART_AT, run->items[0]->started_ms}};
        CLEANUP(history_done) struct history history = {0};
        if (wanted && run->count <= SEEDED_ATTEMPTS_MAX &&
            source_history(read->source, &query, &history, NULL) == 0)
            rates_map_seed(&read->seeded, run->items[0], &history);
    }
}

static void read_perform(void *argument) {
    struct read *read = argument;
    struct poller_data *data = &read->data;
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

static struct read *read_new(const struct poller *poller, bool of_workers) {
    struct read *read = NEW(struct read);
    *read = (struct read){poller->source,
                          xstrdup(poller->job),
                          xstrdup(poller->focus),
                          of_workers,
                          poller->read_ns == 0,
                          .listed_max = poller->listed_max,
                          .began_ns = clock_monotonic_ns()};
    return read;
}

static void read_free(struct read *read) {
    offload_release(read->offload);
    rates_map_done(&read->seeded);
    data_done(&read->data);
    free(read->job);
    free(read->focus);
    free(read);
}

/* A failed read leaves the data as it was. */
static void take_result(struct poller *poller, struct read *read) {
    poller->read_error = read->status < 0 ? read->error : (struct error){0};
    if (read->status < 0)
        return;
    data_done(&poller->data);
    poller->data = TAKE_VALUE(read->data, (struct poller_data){0});
    poller->read_ns = read->began_ns;
    if (read->first)
        poller->rates_map = TAKE_VALUE(read->seeded, (struct rates_map){0});
    rates_map_update(&poller->rates_map, &poller->data.reports);
    rates_map_update(&poller->focus_rates, &poller->data.whole);
}

static void read_again(struct poller *poller) {
    poller->due_ns = 0;
    if (poller->reading)
        poller->reading->abandoned = true;
}

void poller_choose(struct poller *poller, const char *job) {
    assert(poller);
    xreplace(&poller->job, job);
    data_done(&poller->data);
    rates_map_done(&poller->rates_map);
    rates_map_done(&poller->focus_rates);
    xreplace(&poller->focus, NULL);
    poller->read_ns = 0;
    poller->read_error = (struct error){0};
    read_again(poller);
}

void poller_focus(struct poller *poller, const char *worker) {
    assert(poller);
    xreplace(&poller->focus, worker);
    report_list_done(&poller->data.whole);
    if (worker)
        read_again(poller);
}

void poller_list_more(struct poller *poller) {
    assert(poller);
    /* A second press must not double it again before the first has shown. */
    if (!TAKE_VALUE(poller->data.more, false))
        return;
    poller->listed_max *= 2;
    read_again(poller);
}

bool poller_step(struct poller *poller) {
    assert(poller);
    int64_t now_ns = clock_monotonic_ns();
    struct read *read = poller->reading;
    if (!read && now_ns >= poller->due_ns) {
        read = poller->reading = read_new(poller, poller->job);
        read->offload = offload_start(read_perform, NULL, read);
    }
    if (!read || !offload_wait(read->offload, 0))
        return false;
    if (!read->abandoned) {
        take_result(poller, read);
        int64_t rest_ns = MIN((now_ns - read->began_ns) * REST_FACTOR, REST_MAX_NS);
        poller->due_ns = saturating_add(now_ns, MAX(poller->interval_ns, rest_ns));
    }
    read_free(TAKE_POINTER(poller->reading));
    return true;
}

bool poller_is_stale(const struct poller *poller) {
    assert(poller);
    bool slow = poller->reading && clock_monotonic_ns() - poller->reading->began_ns > SLOW_NS;
    return poller->read_ns > 0 && (slow || *poller->read_error.text);
}

int poller_read_workers(struct poller *poller, struct error *error) {
    assert(poller);
    struct read *read = read_new(poller, true);
    read_perform(read);
    take_result(poller, read);
    int r = read->status;
    read_free(read);
    *error = poller->read_error;
    return r;
}

bool poller_done(struct poller *poller) {
    assert(poller);
    if (poller->reading)
        return false;
    poller_choose(poller, NULL);
    return true;
}
