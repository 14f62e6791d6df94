#include "sink/http/listener.h"

#include <assert.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int resolve(const char *address, struct addrinfo **ret, struct error *error) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
    if (!*port || port[strspn(port, "0123456789")] || strtol(port, NULL, 10) > UINT16_MAX)
        return error_set(error, -EINVAL, "--listen: \"%s\" is not HOST:PORT, such as 127.0.0.1:9788",
                         address);
    size_t length = (size_t)(colon - address);
    bool bracketed = length >= 2 && address[0] == '[' && colon[-1] == ']';
    CLEANUP_FREE char *host = bracketed ? xstrndup(address + 1, length - 2) : xstrndup(address, length);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    int r = getaddrinfo(*host ? host : NULL, port, &hints, ret);
    if (r != 0)
        return error_set(error, -EINVAL, "--listen: cannot resolve \"%s\": %s", host, gai_strerror(r));
    return 0;
}

static bool is_loopback(const struct addrinfo *found) {
    const void *address = found->ai_addr;
    if (found->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void describe(struct listener *listener) {
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof(bound);
    char host[96] = "", port[8] = "";
    if (getsockname(listener->fd, (struct sockaddr *)&bound, &length) == 0)
        getnameinfo((struct sockaddr *)&bound, length, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->address, sizeof(listener->address), bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s",
             host, port);
}

int listener_open(const char *address, bool beyond_loopback, struct listener *ret, struct error *error) {
    assert(ret);
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    int r = resolve(address, &found, error);
    if (r < 0)
        return r;
    if (!beyond_loopback && !is_loopback(found))
        return error_set(error, -EPERM,
                         "%s can be reached from other hosts; give --token-file, or --allow-anonymous to let "
                         "anyone push and read",
                         address);
    CLEANUP_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* The kernel cuts the backlog down to net.core.somaxconn. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, UINT16_MAX) < 0)
        return error_set(error, -errno, "cannot listen on %s: %m", address);
    ret->fd = TAKE_FD(fd);
    describe(ret);
    return 0;
}
