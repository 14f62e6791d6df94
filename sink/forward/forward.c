#include "sink/forward/forward.h"

#include <assert.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "core/http/url.h"
#include "sink/forward/clock.h"
#include "sink/forward/progress.h"
#include "sink/forward/protocol.h"
#include "sink/forward/snapshot.h"
#include "sink/sink.h"

/* A request ends with the worker that takes it past this. */
#define REQUEST_SAMPLES 10000

/* After a start, runs that fell silent shortly before it must still be seen to be lost. After a step of the
 * wall clock, those that were sent with a wrong time must be sent again. */
#define OVERLAP_MS 600000

/* How long a report is taken to need from its agent to the store. */
#define DELAY_MS 30000

/* A step of the wall clock is followed once it has lasted this many intervals. */
#define LASTING_INTERVALS 4

struct forward {
    struct sink *sink;
    const struct forward_protocol *protocol;
    int64_t interval_ns, started_ms;
    char *name, *progress_path, *url;
    struct database *database;
    struct batch_sender sender;
    pthread_t thread;
    int stop_fd;

    struct forward_snapshot sent;
    struct run_position position; /* the runs up to here have been forwarded */
    struct forward_clock clock;
    int64_t tried_ms; /* the time of the round before this one, which the receiver may have taken */
    int64_t taken_ms; /* of the last round that it did take */
    bool resending;   /* workers that have ended are sent even if they were before */
    struct backoff backoff;
    bool failing, refusing, remarking;

    struct forward *next; /* to another receiver */
};

/* The workers that one round has to send. */
struct round {
    struct forward *forward;
    struct changed_worker {
        const struct report_list *attempts, *before; /* `before` is NULL if the last round lacked it */
    } * items;
    size_t count, capacity;
    size_t samples; /* in the last request */
    struct forward_request last;
};

/* A worker that has ended is sent once, so that its series end too. */
static bool needs_sending(const struct report_list *attempts, const struct report_list *sent) {
    if (!sent || sent->count != attempts->count)
        return true;
    for (size_t i = 0; i < attempts->count; i++) {
        const struct report *now = attempts->items[i], *before = sent->items[i];
        if (now->state == REPORT_RUNNING || now->state != before->state || now->seq != before->seq)
            return true;
    }
    return false;
}

static enum push_outcome send_request(void *context, struct batch_request *request) {
    struct round *round = context;
    const struct forward *forward = round->forward;
    CLEANUP(buffer_done) struct buffer message = {0};
    size_t workers = 0;
    for (round->samples = 0; workers < request->count && round->samples < REQUEST_SAMPLES; workers++) {
        const struct changed_worker *worker = &round->items[request->first + workers];
        struct worker_step step = {worker->attempts,  worker->before ?: worker->attempts,
                                   forward->name,     forward->clock.time_ms,
                                   forward->tried_ms, !worker->before};
        round->samples += forward->protocol->add(&step, &message);
    }
    request->count = workers;
    round->last = (struct forward_request){request, forward->url, &message};
    return forward->protocol->send(&round->last);
}

static void finish_request(void *context, const struct batch_request *request, bool accepted) {
    const struct round *round = context;
    struct forward *forward = round->forward;
    int64_t samples = (int64_t)round->samples;
    forward->sink->stats.values[STAT_FORWARD_DROPPED_SAMPLES] +=
        accepted ? MIN(round->last.rejected_samples, samples) : samples;
    if (!accepted)
        log_complain(&forward->refusing, "%s refused %zu samples, now dropped: %s", forward->protocol->name,
                     round->samples, request->error.text);
    else if (round->last.remarked)
        log_complain(&forward->remarking, "%s %s", forward->protocol->name, request->error.text);
}

static enum push_outcome send_snapshot(struct forward *forward, const struct forward_snapshot *snapshot,
                                       struct error *error) {
    CLEANUP(report_unrefp) struct report *own = stats_report(&forward->sink->stats);
    own->started_ms = forward->started_ms;
    const struct report_list itself = {&own, 1};
    struct round round = {forward};
    APPEND(&round, (struct changed_worker){&itself, &itself});
    FOREACH (attempts, snapshot->workers.items, snapshot->workers.count) {
        const struct report_list *sent = forward_snapshot_find(&forward->sent, attempts);
        if (forward->resending || needs_sending(attempts, sent))
            APPEND(&round, (struct changed_worker){attempts, sent});
    }
    enum push_outcome outcome =
        batch_send(&forward->sender, &(struct batch){round.count, send_request, finish_request, &round},
                   &forward->backoff, error);
    free(round.items);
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
                               LASTING_INTERVALS * forward->interval_ns / NS_PER_MS))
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
    int64_t due_ns = clock_monotonic_ns() + forward->interval_ns;
    forward->tried_ms = forward->clock.time_ms;
    advance_clock(forward);
    forward->taken_ms = forward->taken_ms ?: forward->clock.time_ms;
    int64_t since_ms = forward->taken_ms - DELAY_MS;
    CLEANUP(forward_snapshot_done) struct forward_snapshot snapshot = {0};
    struct error error;
    int r = forward_snapshot_take(forward->database, forward->position, forward->sink->settled_uptime_ms,
                                  since_ms, &forward->sent, &snapshot, &error);
    if (r < 0)
        backoff_fail(&forward->backoff, 0, clock_monotonic_ns());
    enum push_outcome outcome = r < 0 ? PUSH_FAILED : send_snapshot(forward, &snapshot, &error);
    if (outcome != PUSH_ACCEPTED) {
        if (await_stop(forward, 0))
            return due_ns;
        CLEANUP_FREE char *url = url_redact(forward->url);
        log_complain(&forward->failing, "cannot forward to %s: %s; trying again", url, error.text);
        forward->sink->stats.values[STAT_FORWARD_FAILURES]++;
        /* The protocol allows no retry after a 401 or its like. The next round has new samples. */
        return outcome == PUSH_DENIED ? due_ns : forward->backoff.next_ns;
    }
    if (TAKE_VALUE(forward->failing, false))
        log_info("forwarding works again");
    forward->backoff = (struct backoff){0};
    if (snapshot.workers.count > 0)
        forward_progress_save(forward->progress_path, snapshot.next.received_ms);
    forward->position = snapshot.next;
    forward->taken_ms = forward->clock.time_ms;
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
    batch_sender_done(&forward->sender);
    closep(&forward->stop_fd);
    free(forward->name);
    free(forward->url);
    free(forward->progress_path);
    free(forward);
}
DEFINE_CLEANUP(struct forward *, forward_free)

/* Puts it at the head of `list`. */
static int start_one(struct sink *sink, const char *name, const struct forward_protocol *protocol,
                     const struct forward_target *target, struct forward **list, struct error *error) {
    if (text_is_empty(target->url))
        return 0;
    CLEANUP(forward_freep) struct forward *forward = NEW(struct forward);
    *forward = (struct forward){
        .sink = sink,
        .protocol = protocol,
        .interval_ns = target->interval_ns,
        .started_ms = clock_wall_ms(),
        .name = choose_name(name, sink->options->listen),
        .progress_path = xasprintf("%s/%s", sink->options->data, protocol->progress_file),
        .url = xstrdup(target->url),
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .next = *list,
    };
    if (forward->stop_fd < 0)
        return error_set(error, -errno, "cannot make an eventfd: %m");
    CLEANUP(http_options_done) struct http_options http;
    http_options_copy(&http, &target->http);
    if (protocol->complete)
        protocol->complete(&forward->url, &http);
    /* A worker has at least one sample, so REQUEST_SAMPLES bounds the workers of a request too. */
    batch_sender_init(&forward->sender, &http, forward->stop_fd, REQUEST_SAMPLES);
    int r =
        load_progress(forward, error) ?: database_open_reader(sink->options->data, &forward->database, error);
    if (r < 0)
        return r;
    r = thread_start(&forward->thread, forward_run, forward);
    if (r < 0)
        return error_set(error, r, "cannot start a thread: %m");
    *list = TAKE_POINTER(forward);
    return 0;
}

int forward_start(struct sink *sink, const struct forward_options *options, struct forward **ret,
                  struct error *error) {
    assert(sink);
    assert(options);
    assert(ret);
    *ret = NULL;
    int r = start_one(sink, options->name, &forward_remote_write, &options->remote_write, ret, error)
                ?: start_one(sink, options->name, &forward_otlp, &options->otlp, ret, error);
    if (r < 0)
        forward_stop(TAKE_POINTER(*ret));
    return r;
}

void forward_stop(struct forward *forward) {
    for (struct forward *next; forward; forward = next) {
        next = forward->next;
        eventfd_write(forward->stop_fd, 1);
        pthread_join(forward->thread, NULL);
        forward_free(forward);
    }
}
