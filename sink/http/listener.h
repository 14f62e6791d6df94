#pragma once

#include "core/base/error.h"

struct listener {
    int fd;
    char address[128]; /* as bound, with the real port: "127.0.0.1:9788" */
};

/* Listens on HOST:PORT, or [IPV6]:PORT. An address that is not loopback is refused with -EPERM, before it is
 * bound, unless `beyond_loopback`; text that is no address, with -EINVAL. */
int listener_open(const char *address, bool beyond_loopback, struct listener *ret, struct error *error);
