/* The TCP sockets that a process holds. The kernel lists all of its network namespace's for this, so keep it
 * off the sampling thread. */
#pragma once

#include <netinet/in.h>

#include "core/base/macros.h"

/* An IPv4 address is mapped into IPv6, as a JVM's sockets have it. */
struct tcp_end {
    struct in6_addr address;
    uint16_t port;
};

/* Starts as {0}. */
struct tcp_sockets {
    struct tcp_socket {
        struct tcp_end local, remote;
        bool listening;
    } * items;
    size_t count, capacity;
};

void tcp_sockets_done(struct tcp_sockets *sockets);

/* Adds none if the process has gone, or its descriptors may not be read. */
void tcp_sockets_of_process(pid_t pid, struct tcp_sockets *into);

/* Are they the two ends of one connection? */
bool tcp_sockets_are_peers(const struct tcp_socket *a, const struct tcp_socket *b);

/* The address at which this host reaches a listening end: loopback, if it listens on all. Returns its length.
 */
socklen_t tcp_end_address(const struct tcp_end *end, struct sockaddr_storage *ret);
