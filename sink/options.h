#pragma once

#include "core/config/config.h"
#include "sink/forward/options.h"
#include "sink/store/retention.h"

struct sink_options {
    char *config, *listen, *data;
    char *token_file, *read_token_file, *tls_cert, *tls_key;
    bool allow_anonymous;
    struct retention retention;
    int64_t lost_after_ns, metrics_window_ns, idle_timeout_ns;
    int64_t max_connections, max_body_bytes, metrics_max_ended;
    struct forward_options forward;
};

/* The man page, the completions and the config reference are made from this. */
extern const struct config_command sink_syntax;

/* As config_load. On success `data` is set, by default if need be. Call options_done whatever it returned. */
int options_load(int argc, char *const *argv, struct sink_options *ret, struct error *error);
void options_done(struct sink_options *options);
