/* The options of forwarding. */
#pragma once

#include "core/http/options.h"

struct forward_target {
    char *url; /* NULL or empty for none */
    int64_t interval_ns;
    struct http_options http;
};

struct forward_options {
    char *name;
    struct forward_target remote_write, otlp;
};

/* The fields of struct forward_options, for CONFIG_INCLUDE. */
extern const struct config_field forward_fields[];
