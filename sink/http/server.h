/* The HTTP server: libmicrohttpd, driven from the main thread. */
#pragma once

#include <microhttpd.h>

#include "sink/http/access.h"
#include "sink/http/connections.h"
#include "sink/http/listener.h"
#include "sink/sink.h"

/* Only the main thread touches this. */
struct server {
    struct sink *sink;
    const struct access *access;
    struct MHD_Daemon *daemon;
    struct connections connections;
    size_t pushes_bytes, reads_bytes; /* held by large requests in progress */
    size_t requests;                  /* begun and not ended */
    bool stopping;
};

/* Serves until SIGTERM or SIGINT, then stops the sink and sends the last answers. Takes the listener's
 * descriptor. */
int server_run(struct sink *sink, const struct access *access, const struct listener *listener,
               struct error *error);
