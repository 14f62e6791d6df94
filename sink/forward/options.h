/* The options of forwarding. */
#pragma once

#include "core/http/options.h"

struct forward_options {
    char *url, *name;
    int64_t interval_ns;
    struct http_options http;
};

/* The fields of struct forward_options, for CONFIG_INCLUDE. */
extern const struct config_field forward_fields[];
