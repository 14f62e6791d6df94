#include "sink/http/connections.h"

#include <assert.h>
#include <inttypes.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <utlist.h>

#include "core/base/clock.h"
#include "core/base/log.h"

#define OTHER_DESCRIPTORS 64
#define ACCEPTS_A_TURN 64
#define PAUSE_NS (100 * NS_PER_MS)

/* A client may push and leave without the answer. Its push is dropped only if the sink is this far behind. */
#define ABANDON_AFTER_NS (250 * NS_PER_MS)

/* A connection is ended after this many idle timeouts in a row in which it finished no request and moved
 * less than this. Otherwise a byte now and then would hold its place and its memory for ever. */
#define SLOW_PERIODS_MAX 3
#define SLOW_BYTES_PER_S 1024

struct connection {
    struct connection *prev, *next;
    int fd;
    enum {
        ADMITTED,
        SPARE,
        EVICTED, /* in no list, and about to be closed */
    } status;
    struct request *waiting;
    int64_t waiting_since_ns;
    uint64_t moved_bytes;
    int slow_periods;
};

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

int connections_init(struct connections *connections, int listen_fd, int64_t limit, int64_t idle_timeout_ns,
                     _Atomic int64_t *admitted_count, struct error *error) {
    assert(connections);
    *connections =
        (struct connections){listen_fd, -1, allow_connections(limit), idle_timeout_ns, admitted_count};
    connections->closed_fd = epoll_create1(EPOLL_CLOEXEC);
    return connections->closed_fd < 0 ? error_set(error, -errno, "cannot make an epoll instance: %m") : 0;
}

void connections_done(struct connections *connections) {
    assert(connections);
    closep(&connections->listen_fd);
    closep(&connections->closed_fd);
}

static bool is_full(const struct connections *connections) {
    return *connections->admitted_count >= connections->limit;
}

static void add_to_list(struct connections *connections, struct connection *connection) {
    if (is_full(connections)) {
        connection->status = SPARE;
        DL_APPEND(connections->spare, connection);
        connections->spare_count++;
    } else {
        connection->status = ADMITTED;
        DL_APPEND(connections->admitted, connection);
        ++*connections->admitted_count;
    }
}

static void remove_from_list(struct connections *connections, struct connection *connection) {
    if (connection->status == SPARE) {
        DL_DELETE(connections->spare, connection);
        connections->spare_count--;
    } else if (connection->status == ADMITTED) {
        DL_DELETE(connections->admitted, connection);
        --*connections->admitted_count;
    }
    connection->status = EVICTED;
}

void connections_notify(void *context, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode event) {
    assert(handle);
    struct connections *connections = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        remove_from_list(connections, *state);
        free(TAKE_POINTER(*state));
        return;
    }
    struct connection *connection = *state = NEW(struct connection);
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    add_to_list(connections, connection);
    /* If this fails, the idle timeout still ends the connection. */
    epoll_ctl(connections->closed_fd, EPOLL_CTL_ADD, connection->fd,
              &(struct epoll_event){EPOLLRDHUP, {.ptr = connection}});
}

static struct connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

bool connections_admit(struct connections *connections, struct MHD_Connection *handle) {
    assert(connections && handle);
    struct connection *connection = connection_of(handle);
    if (connection->status == SPARE && !is_full(connections)) {
        remove_from_list(connections, connection);
        add_to_list(connections, connection);
    }
    return connection->status == ADMITTED;
}

void connection_set_waiting(struct MHD_Connection *handle, struct request *request) {
    assert(handle);
    struct connection *connection = connection_of(handle);
    connection->waiting = request;
    connection->waiting_since_ns = clock_monotonic_ns();
}

void connection_note_served(struct MHD_Connection *handle) {
    assert(handle);
    connection_of(handle)->slow_periods = 0;
}

/* libmicrohttpd polls for edges, and takes a short read to mean that nothing more is there. So it misses a
 * close that arrives together with half a request. shutdown() makes another edge, and discards no data. */
static void notice_closed(struct connections *connections, int64_t now_ns) {
    int room = (int)*connections->admitted_count + SPARE_CONNECTIONS;
    CLEANUP_FREE struct epoll_event *events = xreallocarray(NULL, (size_t)room, sizeof(*events));
    for (int left = epoll_wait(connections->closed_fd, events, room, 0); left > 0; left--) {
        struct connection *connection = events[left - 1].data.ptr;
        if (!connection->waiting)
            shutdown(connection->fd, SHUT_RD);
        else if (now_ns - connection->waiting_since_ns >= ABANDON_AFTER_NS)
            connection->waiting->abandoned = true;
    }
    connections->closed_due_ns = now_ns + PAUSE_NS;
}

static void end_slow(struct connections *connections, int64_t now_ns) {
    uint64_t enough_bytes = (uint64_t)(connections->idle_timeout_ns / NS_PER_S) * SLOW_BYTES_PER_S;
    for (struct connection *connection = connections->admitted; connection; connection = connection->next) {
        struct tcp_info info = {0};
        getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
        uint64_t moved_bytes = info.tcpi_bytes_received + info.tcpi_bytes_acked;
        if (connection->waiting || moved_bytes - connection->moved_bytes >= enough_bytes)
            connection->slow_periods = 0;
        else if (++connection->slow_periods >= SLOW_PERIODS_MAX)
            shutdown(connection->fd, SHUT_RDWR);
        connection->moved_bytes = moved_bytes;
    }
    connections->pace_due_ns = now_ns + connections->idle_timeout_ns;
}

/* At the limit it takes one connection a turn, so that the daemon clears the dead ones of a backlog before
 * a live one behind them is counted. */
static void accept_some(struct connections *connections, struct MHD_Daemon *daemon) {
    for (int count = 0; count == 0 || (count < ACCEPTS_A_TURN && !is_full(connections)); count++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof(peer);
        int fd =
            accept4(connections->listen_fd, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
            log_complain(&connections->complained, "cannot accept a connection: %m; trying again");
            connections->accept_due_ns = clock_monotonic_ns() + PAUSE_NS;
        }
        if (fd < 0)
            return;
        if (connections->spare_count >= SPARE_CONNECTIONS) {
            assert(connections->spare);
            shutdown(connections->spare->fd, SHUT_RDWR);
            remove_from_list(connections, connections->spare);
        }
        /* It closes the socket if it fails. */
        MHD_add_connection(daemon, fd, (struct sockaddr *)&peer, length);
    }
}

int64_t connections_prepare(const struct connections *connections,
                            struct pollfd sources[CONNECTIONS_SOURCES]) {
    assert(connections);
    const int fds[] = {connections->listen_fd, connections->closed_fd};
    const int64_t resumes_ns[] = {connections->accept_due_ns, connections->closed_due_ns};
    int64_t now_ns = clock_monotonic_ns();
    int64_t due_ns = connections->admitted ? connections->pace_due_ns : INT64_MAX;
    for (size_t i = 0; i < CONNECTIONS_SOURCES; i++) {
        bool paused = now_ns < resumes_ns[i];
        sources[i] = (struct pollfd){paused ? -1 : fds[i], POLLIN};
        if (paused)
            due_ns = MIN(due_ns, resumes_ns[i]);
    }
    return due_ns;
}

void connections_run(struct connections *connections, const struct pollfd sources[CONNECTIONS_SOURCES],
                     struct MHD_Daemon *daemon) {
    assert(connections && daemon);
    bool arriving = sources[0].revents, closing = sources[1].revents;
    int64_t now_ns = clock_monotonic_ns();
    if (closing || (arriving && is_full(connections)))
        notice_closed(connections, now_ns);
    if (now_ns >= connections->pace_due_ns)
        end_slow(connections, now_ns);
    MHD_run(daemon);
    if (arriving)
        accept_some(connections, daemon);
}
