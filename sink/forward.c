#include "sink/forward.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "core/format/remote_write.h"
#include "core/http/retry.h"
#include "core/http/url.h"
#include "sink/forward_snapshot.h"
#include "sink/sink.h"

#define REQUEST_SAMPLES 10000

/* A run is dated before its commit is seen, so each round looks back past the last. */
#define OVERLAP_MS 60000

/* After a start, runs that fell silent shortly before it must still be seen to be lost. */
#define START_OVERLAP_MS 600000

/* "FORMAT TIME_MS": what the store held at that time has been forwarded. */
#define PROGRESS_FILE "forwarded"
#define PROGRESS_FORMAT 1

#define MEMBER(name) offsetof(struct forward_options, name)

const struct config_field forward_fields[] = {
    {"remote_write", CONFIG_TEXT, MEMBER(url), "URL", "Forward every worker's series by remote write.",
     .check = url_check},
    {"remote_write_interval", CONFIG_DURATION, MEMBER(interval_ns), "DURATION", "Between forwarded samples.",
     "15s", .minimum = 10 * NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"remote_write_http", CONFIG_SECTION, MEMBER(http),
     .help = "Credentials, certificates and headers for remote write.", .fields = http_receiver_fields},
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
    int64_t since_ms, stamp_ms;
    size_t samples_max; /* lowered when a request proves too large */
    struct backoff backoff;
    bool failing, refusing;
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

/* Sends the message and empties it. One that is refused for its content counts as sent. */
static int post(struct forward *forward, struct buffer *message, size_t samples, int64_t *ret_retry_after_ns,
                struct error *error) {
    CLEANUP(buffer_done) struct buffer body = {0};
    CLEANUP(http_response_done) struct http_response response = {0};
    struct http_request request = {"POST", forward->options->url, remote_write_headers, &body};
    int r = remote_write_compress(message, &body, error)
                ?: http_client_send(forward->client, &request, &response, error);
    buffer_truncate(message, 0);
    enum push_outcome outcome = push_outcome_of(response.status);
    if (r < 0 || outcome == PUSH_ACCEPTED)
        return r;

    http_response_explain(&response, error);
    *ret_retry_after_ns = response.retry_after_ns;
    if (outcome == PUSH_TOO_LARGE && forward->samples_max > 1) {
        forward->samples_max = MAX(MIN(forward->samples_max, samples) / 2, 1);
        return -E2BIG;
    }
    if (outcome == PUSH_FAILED || outcome == PUSH_DENIED)
        return -EIO;
    log_complain(&forward->refusing, "remote write refused %zu samples, now dropped: %s", samples,
                 error->text);
    return 0;
}

static int send_snapshot(struct forward *forward, const struct forward_snapshot *snapshot,
                         int64_t *ret_retry_after_ns, struct error *error) {
    CLEANUP(buffer_done) struct buffer message = {0};
    CLEANUP(report_unrefp) struct report *own = stats_report(&forward->sink->stats);
    struct remote_write_step step = {&(struct report_list){&own, 1}, &(struct report_list){0}, forward->name,
                                     forward->stamp_ms};
    size_t samples = remote_write_add(&step, &message);
    FOREACH (attempts, snapshot->workers.items, snapshot->workers.count) {
        const struct report_list *sent = forward_snapshot_find(&forward->sent, attempts);
        if (!is_news(attempts, sent))
            continue;
        if (samples >= forward->samples_max) {
            int r = post(forward, &message, TAKE_VALUE(samples, 0), ret_retry_after_ns, error);
            if (r < 0)
                return r;
        }
        step.attempts = attempts;
        step.before = sent ?: attempts;
        samples += remote_write_add(&step, &message);
    }
    return post(forward, &message, samples, ret_retry_after_ns, error);
}

/* If this is lost, a later start only sends more than it needs to. */
static void save_progress(const struct forward *forward, int64_t time_ms) {
    CLEANUP_FREE char *text = xasprintf("%d %" PRId64 "\n", PROGRESS_FORMAT, time_ms);
    file_replace(forward->progress_path, text, strlen(text), 0600, FILE_CACHED);
}

static int load_progress(struct forward *forward, struct error *error) {
    CLEANUP(buffer_done) struct buffer text = {0};
    char *rest = NULL;
    long format = file_read(forward->progress_path, 64, &text) == 0 ? strtol(text.data, &rest, 10) : 0;
    if (format > PROGRESS_FORMAT)
        return error_set(error, -EPROTO, "%s is from a newer proctally-sink", forward->progress_path);
    int64_t time_ms = format == PROGRESS_FORMAT ? strtoll(rest, NULL, 10) : 0;
    if (time_ms <= 0)
        save_progress(forward, time_ms = clock_wall_ms());
    forward->since_ms = time_ms - START_OVERLAP_MS;
    return 0;
}

/* Returns when the next round is due. */
static int64_t forward_round(struct forward *forward) {
    int64_t started_ns = clock_monotonic_ns(), started_ms = clock_wall_ms(), retry_after_ns = 0;
    forward->stamp_ms = MAX(started_ms, forward->stamp_ms + 1);
    CLEANUP(forward_snapshot_done) struct forward_snapshot snapshot = {0};
    struct error error;
    int r = forward_snapshot_take(forward->database, forward->since_ms, &forward->sent, &snapshot, &error)
                ?: send_snapshot(forward, &snapshot, &retry_after_ns, &error);
    if (r == -E2BIG || r == -ECANCELED)
        return started_ns;
    if (r < 0) {
        CLEANUP_FREE char *url = url_redact(forward->options->url);
        log_complain(&forward->failing, "cannot forward to %s: %s; trying again", url, error.text);
        backoff_fail(&forward->backoff, retry_after_ns, clock_monotonic_ns());
        return forward->backoff.next_ns;
    }
    if (TAKE_VALUE(forward->failing, false))
        log_info("forwarding works again");
    forward->backoff = (struct backoff){0};
    if (snapshot.workers.count > 0)
        save_progress(forward, started_ms);
    forward->since_ms = started_ms - OVERLAP_MS;
    forward_snapshot_done(&forward->sent);
    forward->sent = TAKE_VALUE(snapshot, (struct forward_snapshot){0});
    return started_ns + forward->options->interval_ns;
}

static void *forward_run(void *argument) {
    struct forward *forward = argument;
    for (struct timespec wait = {0}; ppoll(&(struct pollfd){forward->stop_fd, POLLIN}, 1, &wait, NULL) <= 0;)
        wait = clock_until(forward_round(forward));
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
                                xasprintf("%s/" PROGRESS_FILE, sink->options->data),
                                .stop_fd = eventfd(0, EFD_CLOEXEC),
                                .samples_max = REQUEST_SAMPLES};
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
