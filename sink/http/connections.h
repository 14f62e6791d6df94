/* Accepts connections, and ends those that would otherwise keep their place for no use.
 *
 * libmicrohttpd is not given the listening socket. At its limit it stops watching that socket, and starts
 * again only when some other event wakes it, which may be never. */
#pragma once

#include <microhttpd.h>
#include <poll.h>

#include "core/base/error.h"
#include "sink/http/request.h"

/* Connections past the limit are still accepted, so that they can be told why not. Past this many of them,
 * each new one ends the oldest. */
#define SPARE_CONNECTIONS 64

/* The listening socket, and the watch for clients that have closed. */
#define CONNECTIONS_SOURCES 2

struct connection;

/* Only the server's thread touches this. */
struct connections {
    int listen_fd, closed_fd;
    int64_t limit, idle_timeout_ns;
    _Atomic int64_t *admitted_count;
    struct connection *admitted, *spare; /* oldest first */
    int64_t spare_count;
    int64_t accept_due_ns, closed_due_ns, pace_due_ns;
    bool complained;
};

/* Takes `listen_fd`, and raises the limit on open files. Call connections_done whatever it returned. */
int connections_init(struct connections *connections, int listen_fd, int64_t limit, int64_t idle_timeout_ns,
                     _Atomic int64_t *admitted_count, struct error *error);
void connections_done(struct connections *connections);

/* libmicrohttpd's callback for a connection that starts or ends. `context` is the struct connections. */
void connections_notify(void *context, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode event);

/* Fills in what to poll, and returns when connections_run is due even if nothing happens. */
int64_t connections_prepare(const struct connections *connections,
                            struct pollfd sources[CONNECTIONS_SOURCES]);

/* After the poll: ends useless connections, runs the daemon once, and accepts. */
void connections_run(struct connections *connections, const struct pollfd sources[CONNECTIONS_SOURCES],
                     struct MHD_Daemon *daemon);

/* Is the connection within the limit? One that came past it is admitted now if there is room. */
bool connections_admit(struct connections *connections, struct MHD_Connection *handle);

/* Notes that another thread has the connection's request, or with NULL that it has come back. The request is
 * marked `abandoned` if its client closes while it waits. */
void connection_set_waiting(struct MHD_Connection *handle, struct request *request);

/* Notes that a request has ended, which shows that the client is not stalling. */
void connection_note_served(struct MHD_Connection *handle);
