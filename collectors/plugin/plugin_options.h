/* The `plugins:` key of the config. */
#pragma once

#include "core/config/config.h"
#include "core/http/options.h"

struct plugin_entry {
    char *name, *command, *file, *url;
    int64_t interval_ns, timeout_ns;
    struct http_options http;
};

struct plugin_options {
    struct config_records entries;
};

extern const struct config_field plugin_fields[];
