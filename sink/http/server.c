#include "sink/http/server.h"

#include <assert.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "sink/http/handler.h"
#include "sink/threads.h"

/* Each open connection takes this, which is most of the memory of a sink with thousands of agents. A
 * request's line and headers must fit in it, and libmicrohttpd keeps cookies twice. */
#define CONNECTION_BYTES (7 << 10)

#define PEM_BYTES_MAX (1 << 20)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
#define LAST_ANSWERS_NS NS_PER_S

struct server {
    struct handler handler;
    struct MHD_Daemon *daemon;
};

static int read_pem(const char *path, struct buffer *into, struct error *error) {
    int r = path ? file_read(path, PEM_BYTES_MAX, into) : 0;
    return r < 0 ? error_set(error, r, "cannot read %s: %m", path) : 0;
}

/* The library's own thread is not used: this way a whole group of pushes is resumed on one wake-up. */
static int start_daemon(struct server *server, struct error *error) {
    const struct sink_options *options = server->handler.sink->options;
    CLEANUP(buffer_done) struct buffer certificate = {0}, key = {0};
    int r = read_pem(options->tls_cert, &certificate, error) ?: read_pem(options->tls_key, &key, error);
    if (r < 0)
        return r;
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES},
        /* Never reached: connections.h keeps the limit. */
        {MHD_OPTION_CONNECTION_LIMIT, INT32_MAX},
        {MHD_OPTION_CONNECTION_TIMEOUT, options->idle_timeout_ns / NS_PER_S},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connections_notify, &server->handler.connections},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)handler_end, &server->handler},
        {options->tls_cert ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     (options->tls_cert ? MHD_USE_TLS : 0);
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, handler_step, &server->handler, MHD_OPTION_ARRAY,
                                      settings, MHD_OPTION_END);
    if (server->daemon)
        return 0;
    if (options->tls_cert)
        return error_set(error, -EINVAL,
                         "%s and %s must be a PEM certificate and its key, without a password",
                         options->tls_cert, options->tls_key);
    return error_set(error, -EIO, "cannot start the HTTP server");
}

/* Waits for an event, until `due_ns` at most. Returns true if a signal is waiting. */
static bool serve_once(struct server *server, int signal_fd, int64_t due_ns) {
    struct queue *answered = &server->handler.sink->answered;
    struct pollfd sources[3 + CONNECTIONS_SOURCES] = {
        {answered->event_fd, POLLIN},
        {signal_fd, POLLIN},
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
    };
    int64_t connections_due_ns = connections_prepare(&server->handler.connections, sources + 3);
    due_ns = MIN(due_ns, connections_due_ns);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
        due_ns = MIN(due_ns, clock_monotonic_ns() + (int64_t)wait_ms * NS_PER_MS);
    struct timespec wait = clock_until(due_ns);
    ppoll(sources, ELEMENTSOF(sources), &wait, NULL);
    if (sources[0].revents) {
        eventfd_read(answered->event_fd, &(eventfd_t){0});
        handler_resume(&server->handler, queue_take(answered, SIZE_MAX));
    }
    connections_run(&server->handler.connections, sources + 3, server->daemon);
    return sources[1].revents;
}

static void server_done(struct server *server) {
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    connections_done(&server->handler.connections);
}

int server_run(struct sink *sink, const struct access *access, const struct listener *listener,
               struct error *error) {
    assert(sink && access && listener);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    CLEANUP_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0)
        return error_set(error, -errno, "cannot make a signalfd: %m");

    const struct sink_options *options = sink->options;
    CLEANUP(server_done) struct server server = {{sink, access}};
    int r = connections_init(&server.handler.connections, listener->fd, options->max_connections,
                             options->idle_timeout_ns, &sink->stats.values[STAT_CONNECTIONS], error);
    r = r ?: start_daemon(&server, error);
    if (r < 0)
        return r;
    log_info("listening on %s://%s with data in %s", options->tls_cert ? "https" : "http", listener->address,
             options->data);
    while (!serve_once(&server, signal_fd, INT64_MAX))
        continue;

    server.handler.stopping = true;
    sink_stop(sink);
    int64_t deadline_ns = clock_monotonic_ns() + LAST_ANSWERS_NS;
    do
        serve_once(&server, -1, clock_monotonic_ns() + 10 * NS_PER_MS);
    while (server.handler.requests > 0 && clock_monotonic_ns() < deadline_ns);
    return 0;
}
