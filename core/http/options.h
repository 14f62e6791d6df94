/* How to reach one HTTP server: its credentials, and whom to trust. */
#pragma once

#include "core/config/config.h"

/* Secrets come from files, never from a flag's value, which `ps` would show. */
struct http_options {
    char *token_file;
    char *username, *password_file;
    char *ca_file, *cert_file, *key_file;
    struct text_map headers;
};

/* For CONFIG_INCLUDE: --token-file, --ca-file, --cert-file and --key-file, for a proctally sink. */
extern const struct config_field http_sink_fields[];

/* For CONFIG_INCLUDE or CONFIG_SECTION: every member, for a receiver of any other kind. */
extern const struct config_field http_receiver_fields[];

/* `ret` starts as {0}; release it with http_options_done. */
void http_options_copy(struct http_options *ret, const struct http_options *from);
void http_options_done(struct http_options *options);

/* Does it start with http:// or https://? */
bool http_is_url(const char *text);

/* A config_field check for a text member that holds a URL. */
int http_check_url(const void *member, struct error *error);
