#include "sink/http/server.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "sink/http/request.h"

/* Each open connection takes this, which is most of the memory of a sink with thousands of agents. A
 * request's line and headers must fit in it, and libmicrohttpd keeps cookies twice. */
#define CONNECTION_BYTES (7 << 10)

/* Connections past the limit are still accepted, up to this many, so that they can be told why not. */
#define SPARE_CONNECTIONS 64
#define OTHER_DESCRIPTORS 64

#define PEM_BYTES_MAX (1 << 20)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
#define LAST_ANSWERS_NS NS_PER_S

static int64_t allow_connections(int64_t wanted) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    int64_t possible =
        MAX((int64_t)MIN(limit.rlim_cur, INT32_MAX) - SPARE_CONNECTIONS - OTHER_DESCRIPTORS, 1);
    if (possible < wanted)
        log_warning("the limit on open files allows %" PRId64 " connections; raise it for more", possible);
    return MIN(possible, wanted);
}

/* Marks a connection that is past the limit, with any pointer. */
static void count_connection(void *context, UNUSED struct MHD_Connection *connection, void **surplus,
                             enum MHD_ConnectionNotificationCode event) {
    struct server *server = context;
    _Atomic int64_t *connections = &server->sink->stats.values[STAT_CONNECTIONS];
    if (event == MHD_CONNECTION_NOTIFY_STARTED && *connections >= server->connections_max)
        *surplus = server;
    else if (!*surplus)
        *connections += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static int read_pem(const char *path, struct buffer *into, struct error *error) {
    int r = path ? file_read(path, PEM_BYTES_MAX, into) : 0;
    return r < 0 ? error_set(error, r, "cannot read %s: %m", path) : 0;
}

/* The library's own thread is not used: this way a whole group of pushes is resumed on one wake-up. */
static int start_daemon(struct server *server, int listen_fd, struct error *error) {
    const struct sink_options *options = server->sink->options;
    CLEANUP(buffer_done) struct buffer certificate = {0}, key = {0};
    int r = read_pem(options->tls_cert, &certificate, error) ?: read_pem(options->tls_key, &key, error);
    if (r < 0)
        return r;
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listen_fd},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES},
        {MHD_OPTION_CONNECTION_LIMIT, server->connections_max + SPARE_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, options->idle_timeout_ns / NS_PER_S},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)count_connection, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_end, server},
        {options->tls_cert ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (options->tls_cert ? MHD_USE_TLS : 0);
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, request_step, server, MHD_OPTION_ARRAY, settings,
                                      MHD_OPTION_END);
    if (server->daemon)
        return 0;
    if (options->tls_cert)
        return error_set(error, -EINVAL,
                         "%s and %s must be a PEM certificate and its key, without a password",
                         options->tls_cert, options->tls_key);
    return error_set(error, -EIO, "cannot start the HTTP server");
}

/* Returns true if a signal is waiting. */
static bool serve_once(struct server *server, int signal_fd, int wait_ms) {
    MHD_UNSIGNED_LONG_LONG due_ms;
    if (MHD_get_timeout(server->daemon, &due_ms) == MHD_YES && due_ms < (unsigned)wait_ms)
        wait_ms = (int)due_ms;
    struct queue *answered = &server->sink->answered;
    struct pollfd sources[] = {
        {answered->event_fd, POLLIN},
        {signal_fd, POLLIN},
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
    };
    poll(sources, ELEMENTSOF(sources), wait_ms);
    if (sources[0].revents) {
        eventfd_read(answered->event_fd, &(eventfd_t){0});
        request_resume(server, queue_take(answered, SIZE_MAX));
    }
    MHD_run(server->daemon);
    return sources[1].revents;
}

int server_run(struct sink *sink, const struct access *access, const struct listener *listener,
               struct error *error) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    CLEANUP_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0)
        return error_set(error, -errno, "cannot make a signalfd: %m");

    const struct sink_options *options = sink->options;
    struct server server = {sink, access, .connections_max = allow_connections(options->max_connections)};
    int r = start_daemon(&server, listener->fd, error);
    if (r < 0)
        return r;
    log_info("listening on %s://%s with data in %s", options->tls_cert ? "https" : "http", listener->address,
             options->data);
    while (!serve_once(&server, signal_fd, INT32_MAX))
        continue;

    server.stopping = true;
    sink_stop(sink);
    int64_t deadline_ns = clock_monotonic_ns() + LAST_ANSWERS_NS;
    do
        serve_once(&server, -1, 10);
    while (server.requests > 0 && clock_monotonic_ns() < deadline_ns);
    MHD_stop_daemon(server.daemon);
    return 0;
}
