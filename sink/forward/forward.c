#include "sink/forward/forward.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "core/format/prometheus/remote_write.h"
#include "core/http/retry.h"
#include "core/http/url.h"
#include "sink/forward/clock.h"
#include "sink/forward/progress.h"
#include "sink/forward/snapshot.h"
#include "sink/sink.h"

/* A request ends with the worker that takes it past this. */
#define REQUEST_SAMPLES 10000

/* After a start, runs that fell silent shortly before it must still be seen to be lost. After a step of the
 * wall clock, those that were sent with a wrong time must be sent again. */
#define OVERLAP_MS 600000

/* A step of the wall clock is followed once it has lasted this many intervals. */
#define LASTING_INTERVALS 4

#define MEMBER(name) offsetof(struct forward_options, name)

const struct config_field forward_fields[] = {
    {"remote_write", CONFIG_TEXT, MEMBER(url), "URL", "Forward every worker's series by remote write.",
     .check = url_check},
    {"remote_write_interval", CONFIG_DURATION, MEMBER(interval_ns), "DURATION", "Between forwarded samples.",
     "15s", .minimum = 10 * NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"remote_write_http", CONFIG_SECTION, MEMBER(http),
     .help = "Credentials, certificates and headers for remote write.", .fields = http_remote_write_fields},
    {"name", CONFIG_TEXT, MEMBER(name), "NAME",
     "The `sink` label of forwarded series; by default HOST:PORT."},
    {0},
};

struct forward {
    struct sink *sink;
    const struct forward_options *options;
    char *name, *progress_path;
    struct database *database;
    struct http_client *client;
    pthread_t thread;
    int stop_fd;

    struct forward_snapshot sent;
    struct run_position position; /* the runs up to here have been forwarded */
    struct forward_clock clock;
    bool resending;     /* workers that have ended are sent even if they were before */
    size_t workers_max; /* in a request; lowered when a request proves too large */
    struct backoff backoff;
    bool failing, refusing;
};

/* What one round has to send, and how far it has got. */
struct round {
    struct forward *forward;
    struct news {
        const struct report_list *attempts, *before;
    } * items;
    size_t count, capacity, done;
    int64_t retry_after_ns;
    struct error error;
};

/* A worker that has ended is sent once, so that its series end too. */
static bool is_news(const struct report_list *attempts, const struct report_list *sent) {
    if (!sent || sent->count != attempts->count)
        return true;
    for (size_t i = 0; i < attempts->count; i++) {
        const struct report *now = attempts->items[i], *before = sent->items[i];
        if (now->state == REPORT_RUNNING || now->state != before->state || now->seq != before->seq)
            return true;
    }
    return false;
}

static enum push_outcome post(struct round *round, const struct buffer *message) {
    struct forward *forward = round->forward;
    CLEANUP(buffer_done) struct buffer body = {0};
    CLEANUP(http_response_done) struct http_response response = {0};
    struct http_request request = {"POST", forward->options->url, remote_write_headers, &body};
    if (remote_write_compress(message, &body, &round->error) < 0 ||
        http_client_send(forward->client, &request, &response, &round->error) < 0)
        return PUSH_FAILED;
    round->retry_after_ns = response.retry_after_ns;
    enum push_outcome outcome = push_outcome_of(response.status);
    if (outcome != PUSH_ACCEPTED)
        http_response_explain(&response, &round->error);
    return outcome;
}

/* Makes one request. Returns PUSH_ACCEPTED if the round can go on, whatever became of its samples. */
static enum push_outcome send_some(struct round *round) {
    struct forward *forward = round->forward;
    CLEANUP(buffer_done) struct buffer message = {0};
    size_t workers = 0, samples = 0;
    while (workers < MIN(round->count - round->done, forward->workers_max) && samples < REQUEST_SAMPLES) {
        const struct news *news = &round->items[round->done + workers++];
        struct remote_write_step step = {news->attempts, news->before, forward->name, forward->clock.time_ms};
        samples += remote_write_add(&step, &message);
    }
    enum push_outcome outcome = post(round, &message);
    if (outcome == PUSH_FAILED || outcome == PUSH_DENIED)
        return outcome;
    if (outcome == PUSH_TOO_LARGE && workers > 1) {
        forward->workers_max = (workers + 1) / 2;
        return PUSH_ACCEPTED;
    }
    if (outcome == PUSH_TOO_LARGE)
        forward->workers_max = SIZE_MAX; /* one worker was at fault, not their number */
    if (outcome != PUSH_ACCEPTED) {
        forward->sink->stats.values[STAT_FORWARD_DROPPED_SAMPLES] += (int64_t)samples;
        log_complain(&forward->refusing, "remote write refused %zu samples, now dropped: %s", samples,
                     round->error.text);
    }
    round->done += workers;
    return PUSH_ACCEPTED;
}

static enum push_outcome send_snapshot(struct round *round, const struct forward_snapshot *snapshot) {
    CLEANUP(report_unrefp) struct report *own = stats_report(&round->forward->sink->stats);
    const struct report_list itself = {&own, 1};
    APPEND(round, (struct news){&itself, &itself});
    FOREACH (attempts, snapshot->workers.items, snapshot->workers.count) {
        const struct report_list *sent = forward_snapshot_find(&round->forward->sent, attempts);
        if (round->forward->resending || is_news(attempts, sent))
            APPEND(round, (struct news){attempts, sent ?: attempts});
    }
    enum push_outcome outcome = PUSH_ACCEPTED;
    while (outcome == PUSH_ACCEPTED && round->done < round->count)
        outcome = send_some(round);
    free(TAKE_POINTER(round->items));
    return outcome;
}

static int load_progress(struct forward *forward, struct error *error) {
    int64_t time_ms = 0, started_ms = forward->sink->started.uptime_ms;
    int r = forward_progress_load(forward->progress_path, &time_ms, error);
    if (r == -EPROTO)
        return r;
    if (r == -ENOENT) {
        forward_progress_save(forward->progress_path, time_ms = started_ms);
    } else if (r < 0) {
        log_warning("%s; forwarding every stored run again", error->text);
        time_ms = 0;
    }
    /* The file is ahead of a store that was restored from a backup. */
    forward->position.received_ms = MIN(time_ms, started_ms) - OVERLAP_MS;
    return 0;
}

static void advance_clock(struct forward *forward) {
    if (!forward_clock_advance(&forward->clock, clock_wall_ms(), clock_monotonic_ns() / NS_PER_MS,
                               LASTING_INTERVALS * forward->options->interval_ns / NS_PER_MS))
        return;
    log_warning("the wall clock has stepped; forwarded samples follow it from now on");
    forward->position = (struct run_position){forward->position.received_ms - OVERLAP_MS};
    forward->resending = true;
}

static bool await_stop(const struct forward *forward, int64_t deadline_ns) {
    struct timespec wait = clock_until(deadline_ns);
    return ppoll(&(struct pollfd){forward->stop_fd, POLLIN}, 1, &wait, NULL) > 0;
}

/* Returns when the next round is due. */
static int64_t forward_round(struct forward *forward) {
    int64_t due_ns = clock_monotonic_ns() + forward->options->interval_ns;
    advance_clock(forward);
    CLEANUP(forward_snapshot_done) struct forward_snapshot snapshot = {0};
    struct round round = {forward};
    int r = forward_snapshot_take(forward->database, forward->position, forward->sink->settled_uptime_ms,
                                  &forward->sent, &snapshot, &round.error);
    enum push_outcome outcome = r < 0 ? PUSH_FAILED : send_snapshot(&round, &snapshot);
    if (outcome != PUSH_ACCEPTED) {
        if (await_stop(forward, 0))
            return due_ns;
        CLEANUP_FREE char *url = url_redact(forward->options->url);
        log_complain(&forward->failing, "cannot forward to %s: %s; trying again", url, round.error.text);
        forward->sink->stats.values[STAT_FORWARD_FAILURES]++;
        backoff_fail(&forward->backoff, round.retry_after_ns, clock_monotonic_ns());
        /* The protocol allows no retry after a 401 or its like. The next round has new samples. */
        return outcome == PUSH_DENIED ? due_ns : forward->backoff.next_ns;
    }
    if (TAKE_VALUE(forward->failing, false))
        log_info("forwarding works again");
    forward->backoff = (struct backoff){0};
    if (snapshot.workers.count > 0)
        forward_progress_save(forward->progress_path, snapshot.next.received_ms);
    forward->position = snapshot.next;
    forward->resending = false;
    forward_snapshot_done(&forward->sent);
    forward->sent = TAKE_VALUE(snapshot, (struct forward_snapshot){0});
    return forward->sent.partial ? 0 : due_ns;
}

static void *forward_run(void *argument) {
    struct forward *forward = argument;
    for (int64_t due_ns = 0; !await_stop(forward, due_ns);)
        due_ns = forward_round(forward);
    return NULL;
}

static char *choose_name(const char *configured, const char *listen) {
    struct utsname system;
    uname(&system);
    return text_make_utf8(text_is_empty(configured)
                              ? xasprintf("%s%s", system.nodename, strrchr(listen, ':') ?: "")
                              : xstrdup(configured));
}

static void forward_free(struct forward *forward) {
    forward_snapshot_done(&forward->sent);
    database_closep(&forward->database);
    http_client_free(forward->client);
    closep(&forward->stop_fd);
    free(forward->name);
    free(forward->progress_path);
    free(forward);
}
DEFINE_CLEANUP(struct forward *, forward_free)

int forward_start(struct sink *sink, const struct forward_options *options, struct forward **ret,
                  struct error *error) {
    *ret = NULL;
    if (text_is_empty(options->url))
        return 0;
    CLEANUP(forward_freep) struct forward *forward = NEW(struct forward);
    *forward = (struct forward){sink,
                                options,
                                choose_name(options->name, sink->options->listen),
                                xasprintf("%s/" FORWARD_PROGRESS_FILE, sink->options->data),
                                .stop_fd = eventfd(0, EFD_CLOEXEC),
                                .workers_max = SIZE_MAX};
    if (forward->stop_fd < 0)
        return error_set(error, -errno, "cannot make an eventfd: %m");
    forward->client = http_client_new(&options->http, forward->stop_fd);
    int r =
        load_progress(forward, error) ?: database_open_reader(sink->options->data, &forward->database, error);
    if (r < 0)
        return r;
    r = thread_start(&forward->thread, forward_run, forward);
    if (r < 0)
        return error_set(error, r, "cannot start a thread: %m");
    *ret = TAKE_POINTER(forward);
    return 0;
}

void forward_stop(struct forward *forward) {
    if (!forward)
        return;
    eventfd_write(forward->stop_fd, 1);
    pthread_join(forward->thread, NULL);
    forward_free(forward);
}
