#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

/* Does it start with http:// or https://? */
bool url_is_http(const char *text);

/* A config_field check for a text member that holds a URL. An empty one passes, and means none. */
int url_check(const void *member, struct error *error);

/* Returns the URL without its user, password and query, for messages. The caller frees it. */
char *url_redact(const char *url);

/* Has it a path other than "/"? */
bool url_has_path(const char *url);

/* Returns `base` with `path`, which starts with a slash, after its own path. The caller frees it. */
char *url_join(const char *base, const char *path);

/* Appends `text` with all but the unreserved characters percent-encoded. */
void url_escape(const char *text, struct buffer *out);

/* Decodes %XX in place. Returns -EINVAL for a bad one, or for %00. */
int url_unescape(char *text);

/* Appends ?NAME=VALUE, or &NAME=VALUE after an earlier one. Does nothing when `value` is NULL. */
void url_add_parameter(struct buffer *url, const char *name, const char *value);
