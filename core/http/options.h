/* How to reach one HTTP server: its credentials, and whom to trust. */
#pragma once

#include "core/config/config.h"

/* Secrets come from files, never from a flag's value, which `ps` would show. */
struct http_options {
    char *token_file;
    char *ca_file, *cert_file, *key_file;
    char *username, *password_file;
    struct text_map headers;
};

/* For CONFIG_INCLUDE: --token-file, --ca-file, --cert-file and --key-file. */
extern const struct config_field http_sink_fields[];

/* For CONFIG_SECTION: every member. They differ in the headers that they refuse: the first only those
 * that frame a request, the others also those that their protocol sets. */
extern const struct config_field http_receiver_fields[], http_remote_write_fields[],
    http_pushgateway_fields[], http_otlp_fields[];

/* The names that the last three refuse. Each list ends with NULL. */
extern const char *const http_remote_write_reserved[], *const http_pushgateway_reserved[],
                                                           *const http_otlp_reserved[];

bool http_is_header_name(const char *name);

/* Refuses a header that cannot be sent, that frames a request, or that has one of these names. */
int http_check_headers(const struct text_map *headers, const char *const *reserved, struct error *error);

/* Removes the headers that have one of these names, or that frame a request. */
void http_options_remove_headers(struct http_options *options, const char *const *reserved);

bool http_options_are_empty(const struct http_options *options);

/* Makes the paths absolute as it copies, so that they hold in any working directory. */
void http_options_copy(struct http_options *ret, const struct http_options *from);
void http_options_done(struct http_options *options);

/* Appends the secret in a file, without the byte-order mark and white space that editors put around it. */
int http_read_secret(const char *path, struct buffer *into, struct error *error);
