/* proctally flush: delivers what agents have left in the spool. */
#include <inttypes.h>
#include <sys/timerfd.h>

#include "agent/cli/commands.h"
#include "agent/push/pusher.h"
#include "agent/state/state_dir.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/http/url.h"

struct flush_options {
    char *sink, *state_dir;
    struct http_options http;
    int64_t timeout_ns;
};

#define MEMBER(name) offsetof(struct flush_options, name)

static const struct config_field flush_fields[] = {
    {"sink", CONFIG_TEXT, MEMBER(sink), "URL", "Deliver what was spooled for any sink to this one instead",
     .flags = CONFIG_FLAG_ONLY, .check = url_check},
    {"http", CONFIG_INCLUDE, MEMBER(http), .fields = http_sink_fields},
    {"state_dir", CONFIG_TEXT, MEMBER(state_dir), "DIR", STATE_DIR_HELP},
    {"flush_timeout", CONFIG_DURATION, MEMBER(timeout_ns), "DURATION",
     "Give up on a receiver that has taken nothing for this long", "5s", .flags = CONFIG_FLAG_ONLY,
     .minimum = NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {0},
};

static const struct config_command flush_syntax = {
    .usage = "proctally flush [OPTIONS]",
    .summary = "Deliver spooled reports; exit 0 once none is left",
    .examples = "proctally flush\n"
                "proctally flush --sink https://new-sink:9788 --token-file push.token\n",
    .fields = flush_fields,
    .environment_prefix = "PROCTALLY_",
};

struct flush {
    const struct flush_options *options;
    int timer_fd;
    struct output_counters counters;
    struct text_list given_up; /* destinations, credentials included: another spool's may still work */
    struct pusher_counts counts;
    bool failed;
};

/* The credentials that were recorded for one sink are never sent to another. */
static void apply_options(const struct flush_options *options, struct destination *destination) {
    if (destination->receiver != &receiver_sink)
        return;
    uint64_t recorded = destination_hash(destination);
    if (!text_is_empty(options->sink))
        xreplace(&destination->url, options->sink);
    struct http_options old = destination->http, *http = &destination->http;
    bool moved = destination_hash(destination) != recorded;
    http_options_copy(http, &options->http);
    if (!moved) {
        http->token_file = http->token_file ?: TAKE_POINTER(old.token_file);
        http->ca_file = http->ca_file ?: TAKE_POINTER(old.ca_file);
        http->cert_file = http->cert_file ?: TAKE_POINTER(old.cert_file);
        http->key_file = http->key_file ?: TAKE_POINTER(old.key_file);
    }
    http_options_done(&old);
}

/* Returns the new deadline, at which the timer cancels any request. */
static int64_t restart_timer(const struct flush *flush) {
    int64_t deadline_ns = clock_monotonic_ns() + flush->options->timeout_ns;
    timerfd_settime(flush->timer_fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = clock_timespec(deadline_ns)}, NULL);
    return deadline_ns;
}

static int64_t count_handled(const struct pusher *pusher) {
    struct pusher_counts counts = pusher_count(pusher);
    return counts.delivered + counts.dropped + counts.left_in_spool;
}

static int deliver(struct flush *flush, struct pusher *pusher, struct error *error) {
    struct backoff backoff = {0};
    for (int64_t deadline_ns = restart_timer(flush);;) {
        int64_t handled = count_handled(pusher);
        enum push_outcome outcome = pusher_deliver(pusher, &backoff, error);
        if (outcome != PUSH_FAILED)
            return outcome == PUSH_ACCEPTED ? 0 : -EIO;
        if (count_handled(pusher) > handled) {
            backoff_hurry(&backoff);
            deadline_ns = restart_timer(flush);
        }
        if (backoff.next_ns >= deadline_ns)
            return -EIO;
        struct timespec wait = clock_until(backoff.next_ns);
        nanosleep(&wait, NULL);
    }
}

/* A damaged record is never followed, as it could name a stranger's URL. --sink takes its place if the spool
 * is known to be a sink's: by what is left of the record, or because the spool is named after that URL. */
static int read_destination(const struct flush *flush, const struct spool *spool, struct destination *ret,
                            struct error *error) {
    int r = destination_read(spool, ret, error);
    if (r != -EBADMSG)
        return r;
    struct destination given = {&receiver_sink, flush->options->sink};
    if (text_is_empty(given.url) ||
        (ret->receiver != &receiver_sink && destination_hash(&given) != spool->destination_hash))
        return error_set(error, r,
                         "%s/destination is damaged; give the sink's URL with --sink, or run an agent that "
                         "has the same destination",
                         spool->path);
    destination_done(ret);
    *ret = (struct destination){&receiver_sink, xstrdup(given.url)};
    return 0;
}

static int flush_spool(struct flush *flush, const char *folder, const char *name, struct error *error) {
    CLEANUP(spool_close) struct spool spool = {.fd = -1};
    int r = spool_open(&spool, folder, name);
    if (r < 0)
        return r == -ENOENT ? 0 : error_set(error, r, "cannot read %s: %m", spool.path);
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    spool_read_cursors(&spool, &cursors);
    if (cursors.count == 0)
        return 0;
    CLEANUP(destination_done) struct destination destination = {0};
    r = read_destination(flush, &spool, &destination, error);
    if (r < 0)
        return access(spool.path, F_OK) < 0 ? 0 : r;
    apply_options(flush->options, &destination);
    CLEANUP(buffer_done) struct buffer described = {0};
    destination_write(&destination, &described);
    if (text_list_contains(&flush->given_up, described.data))
        return 0;

    struct pusher *pusher = pusher_new(&destination, &spool, flush->timer_fd, &flush->counters);
    pusher_take_over(pusher, &cursors);
    r = deliver(flush, pusher, error);
    struct pusher_counts counts = pusher_count(pusher);
    flush->counts.delivered += counts.delivered;
    flush->counts.dropped += counts.dropped;
    flush->counts.left_in_spool += counts.left_in_spool;
    pusher_free(pusher);
    if (r < 0)
        text_list_add(&flush->given_up, described.data);
    return r;
}

static void flush_host(struct flush *flush, const char *folder) {
    CLEANUP(text_list_done) struct text_list names = {0};
    int r = spool_list(folder, &names);
    if (r < 0) {
        log_error("cannot read the spool in %s: %s", folder, strerror(-r));
        flush->failed = true;
    }
    FOREACH (name, names.items, names.count) {
        struct error error;
        if (flush_spool(flush, folder, *name, &error) < 0) {
            log_error("%s; its reports stay in the spool", error.text);
            flush->failed = true;
        }
    }
}

static void log_count(const char *verb, int64_t count, const char *rest) {
    if (count > 0)
        log_info("%s %" PRId64 " report%s%s", verb, count, count == 1 ? "" : "s", rest);
}

static int flush_all(const struct flush_options *options) {
    struct error error;
    CLEANUP_FREE char *path = NULL;
    CLEANUP(text_list_done) struct text_list folders = {0};
    if (state_dir_find(options->state_dir, &path, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    CLEANUP_CLOSE int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct flush flush = {options, timer_fd};
    if (state_dir_hosts(path, &folders, &error) < 0) {
        log_error("%s", error.text);
        flush.failed = true;
    }
    FOREACH (folder, folders.items, folders.count)
        flush_host(&flush, *folder);
    text_list_done(&flush.given_up);

    struct pusher_counts counts = flush.counts;
    log_count("delivered", counts.delivered, "");
    log_count("dropped", counts.dropped, "");
    log_count("left", counts.left_in_spool, " in the spool");
    if (flush.failed || counts.left_in_spool > 0)
        return EXIT_FAILURE;
    if (counts.delivered + counts.dropped == 0)
        log_info("nothing waits in %s", path);
    return EXIT_SUCCESS;
}

static int flush_run(int argc, char **argv) {
    struct flush_options options = {0};
    struct error error;
    int r = config_load(&flush_syntax, argc, argv, &options, NULL, &error);
    if (r < 0)
        log_error("%s", error.text);
    int status = r < 0 ? EXIT_USAGE : r == CONFIG_HELP_SHOWN ? EXIT_SUCCESS : flush_all(&options);
    config_done(flush_fields, &options);
    return status;
}

const struct command command_flush = {"flush", &flush_syntax, flush_run};
