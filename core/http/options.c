#include "core/http/options.h"

#include <assert.h>
#include <strings.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/base/text.h"

#define SECRET_BYTES_MAX 16384
#define BLANKS " \t\r\n"

static bool has_control(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return true;
    return false;
}

int http_read_secret(const char *path, struct buffer *into, struct error *error) {
    assert(path);
    assert(into);
    CLEANUP(buffer_done) struct buffer file = {0};
    int r = file_read(path, SECRET_BYTES_MAX, &file);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    const char *start = text_after(file.data, "\xef\xbb\xbf") ?: file.data, *end = file.data + file.length;
    start += strspn(start, BLANKS);
    while (end > start && end[-1] && strchr(BLANKS, end[-1]))
        end--;
    if (end == start || has_control(start, (size_t)(end - start)))
        return error_set(error, -EINVAL, "%s must hold one secret, on one line of UTF-8", path);
    buffer_append(into, start, (size_t)(end - start));
    return 0;
}

/* Only looks, since the file may be a pipe that can be read once. */
static int check_readable(const void *member, struct error *error) {
    const char *path = *(char *const *)member;
    if (!text_is_empty(path) && eaccess(path, R_OK) < 0)
        return error_set(error, -errno, "cannot read %s: %m", path);
    return 0;
}

const char *const http_remote_write_reserved[] = {"Content-Encoding", "Content-Type", "User-Agent",
                                                  "X-Prometheus-Remote-Write-Version", NULL};
const char *const http_pushgateway_reserved[] = {"Content-Encoding", "Content-Type", NULL};
const char *const http_otlp_reserved[] = {"Content-Encoding", "Content-Type", NULL};

static bool is_reserved(const char *name, const char *const *reserved) {
    for (; reserved && *reserved; reserved++)
        if (strcasecmp(name, *reserved) == 0)
            return true;
    return strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0;
}

void http_options_remove_headers(struct http_options *options, const char *const *reserved) {
    assert(options);
    for (size_t i = options->headers.count; i-- > 0;)
        if (is_reserved(options->headers.items[i].key, reserved))
            text_map_remove(&options->headers, options->headers.items[i].key);
}

bool http_is_header_name(const char *name) {
    assert(name);
    static const char name_characters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~";
    return *name && !name[strspn(name, name_characters)];
}

int http_check_headers(const struct text_map *headers, const char *const *reserved, struct error *error) {
    assert(headers);
    FOREACH (header, headers->items, headers->count) {
        if (!http_is_header_name(header->key))
            return error_set(error, -EINVAL, "\"%s\" cannot be the name of an HTTP header", header->key);
        if (is_reserved(header->key, reserved))
            return error_set(error, -EINVAL, "the protocol reserves the header %s; remove it", header->key);
        if (has_control(header->value, strlen(header->value)))
            return error_set(error, -EINVAL, "the value of %s holds a control character", header->key);
    }
    return 0;
}

static int check_any_headers(const void *member, struct error *error) {
    return http_check_headers(member, NULL, error);
}

static int check_remote_write_headers(const void *member, struct error *error) {
    return http_check_headers(member, http_remote_write_reserved, error);
}

static int check_pushgateway_headers(const void *member, struct error *error) {
    return http_check_headers(member, http_pushgateway_reserved, error);
}

static int check_otlp_headers(const void *member, struct error *error) {
    return http_check_headers(member, http_otlp_reserved, error);
}

#define FILE_FIELD(member, text) \
    { #member, CONFIG_TEXT, offsetof(struct http_options, member), "FILE", text, .check = check_readable }

const struct config_field http_sink_fields[] = {
    FILE_FIELD(token_file, "Send the bearer token in this file"),
    FILE_FIELD(ca_file, "Trust the certificate authorities in this PEM file, and no others"),
    FILE_FIELD(cert_file, "Present the client certificate in this PEM file"),
    FILE_FIELD(key_file, "The client certificate's key, unless its own file holds it"),
    {0},
};

// clang-format off
#define RECEIVER_FIELDS(check_function) \
    {"tls", CONFIG_INCLUDE, 0, .fields = http_sink_fields}, \
    {"username", CONFIG_TEXT, offsetof(struct http_options, username), "NAME", \
     "The user for basic authentication"}, \
    FILE_FIELD(password_file, "The password for basic authentication is in this file"), \
    {"headers", CONFIG_MAP, offsetof(struct http_options, headers), "NAME=VALUE", \
     "Extra request headers, such as a tenant's", .check = (check_function)}
// clang-format on

const struct config_field http_receiver_fields[] = {RECEIVER_FIELDS(check_any_headers), {0}};
const struct config_field http_remote_write_fields[] = {RECEIVER_FIELDS(check_remote_write_headers), {0}};
const struct config_field http_pushgateway_fields[] = {RECEIVER_FIELDS(check_pushgateway_headers), {0}};
const struct config_field http_otlp_fields[] = {RECEIVER_FIELDS(check_otlp_headers), {0}};

bool http_options_are_empty(const struct http_options *options) {
    assert(options);
    return !options->token_file && !options->ca_file && !options->cert_file && !options->key_file &&
           !options->username && !options->password_file && options->headers.count == 0;
}

void http_options_copy(struct http_options *ret, const struct http_options *from) {
    assert(ret);
    assert(from);
    *ret = (struct http_options){
        .token_file = path_absolute(from->token_file),
        .ca_file = path_absolute(from->ca_file),
        .cert_file = path_absolute(from->cert_file),
        .key_file = path_absolute(from->key_file),
        .username = xstrdup(from->username),
        .password_file = path_absolute(from->password_file),
    };
    text_map_update(&ret->headers, &from->headers);
}

void http_options_done(struct http_options *options) {
    assert(options);
    config_done(http_receiver_fields, options);
}
