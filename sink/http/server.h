/* The HTTP server: libmicrohttpd, driven from the main thread. */
#pragma once

#include "sink/http/access.h"
#include "sink/http/listener.h"
#include "sink/sink.h"

/* Serves until SIGTERM or SIGINT, then stops the sink and sends the last answers. Takes the listener's
 * descriptor. */
int server_run(struct sink *sink, const struct access *access, const struct listener *listener,
               struct error *error);
