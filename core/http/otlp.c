#include "core/http/otlp.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "core/base/text.h"
#include "core/http/url.h"
#include "otlp.pb-c.h"

#define REPLY_BYTES_MAX (4 << 20)
#define BLANKS " \t"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* The list looks like "api-key=abc,authorization=Basic%20dXNlcg==". Its values are secrets, so no message
 * quotes one. */
static int parse_headers(const char *list, struct text_map *headers, struct error *error) {
    CLEANUP_FREE char *copy = xstrdup(list);
    size_t number = 0;
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        number++;
        char *name = trim(strsep(&value, "="));
        if (!*name && !value)
            continue;
        if (!value || !http_is_header_name(name))
            return error_set(error, -EINVAL, "entry %zu is not NAME=VALUE", number);
        value = trim(value);
        if (url_unescape(value) < 0 || !text_is_utf8(value))
            return error_set(error, -EINVAL, "the value of %s is not percent-encoded text; write %% as %%25",
                             name);
        text_map_set(headers, name, value);
    }
    return http_check_headers(headers, http_otlp_reserved, error);
}

static int read_headers(struct text_map *headers, struct error *error) {
    const char *variable = "OTEL_EXPORTER_OTLP_METRICS_HEADERS";
    if (text_is_empty(getenv(variable)))
        variable = "OTEL_EXPORTER_OTLP_HEADERS";
    int r = parse_headers(getenv(variable) ?: "", headers, error);
    return r < 0 ? error_wrap(error, r, "%s: ", variable) : 0;
}

int otlp_check_url(const void *member, struct error *error) {
    assert(member);
    CLEANUP(text_map_done) struct text_map headers = {0};
    if (text_is_empty(*(char *const *)member))
        return 0;
    return url_check(member, error) ?: read_headers(&headers, error);
}

static bool sets_header(const struct http_options *http, const char *name) {
    FOREACH (header, http->headers.items, http->headers.count)
        if (strcasecmp(header->key, name) == 0)
            return true;
    return strcasecmp(name, "Authorization") == 0 && (http->token_file || http->username);
}

void otlp_complete(char **url, struct http_options *http) {
    assert(url && http);
    if (!url_has_path(*url)) {
        CLEANUP_FREE char *base = *url;
        *url = url_join(base, "/v1/metrics");
    }
    CLEANUP(text_map_done) struct text_map headers = {0};
    if (read_headers(&headers, NULL) < 0)
        return;
    FOREACH (header, headers.items, headers.count)
        if (!sets_header(http, header->key))
            text_map_set(&http->headers, header->key, header->value);
}

static void read_remark(const struct buffer *body, struct otlp_remark *ret) {
    Otlp__Response *response = otlp__response__unpack(NULL, body->length, (const uint8_t *)body->data);
    if (!response)
        return;
    const Otlp__Response__PartialSuccess *partial = response->partial_success;
    const char *words = partial ? partial->message ?: "" : "";
    ret->rejected_points = partial ? MAX(partial->rejected_points, 0) : 0;
    if (ret->rejected_points > 0)
        snprintf(ret->text, sizeof(ret->text), "rejected %" PRId64 " point%s, now dropped%s%.200s",
                 ret->rejected_points, ret->rejected_points == 1 ? "" : "s", *words ? ": " : "", words);
    else if (*words)
        snprintf(ret->text, sizeof(ret->text), "took every point, and warns: %.200s", words);
    otlp__response__free_unpacked(response, NULL);
}

/* A receiver gives its reason in protobuf, and a proxy before it in text. */
static void explain(struct batch_request *request) {
    struct buffer *body = &request->response.body;
    Otlp__Status *status = otlp__status__unpack(NULL, body->length, (const uint8_t *)body->data);
    if (!status)
        return;
    if (status->message) {
        buffer_truncate(body, 0);
        buffer_puts(body, status->message);
        http_response_explain(&request->response, &request->error);
    }
    otlp__status__free_unpacked(status, NULL);
}

enum push_outcome otlp_send(struct batch_request *request, const char *url, const struct buffer *body,
                            struct otlp_remark *ret_remark) {
    assert(request && url && body && ret_remark);
    static const char *const headers[] = {"Content-Type: application/x-protobuf", NULL};
    *ret_remark = (struct otlp_remark){0};
    enum push_outcome outcome =
        batch_request_send(request, &(struct http_request){"POST", url, headers, body, REPLY_BYTES_MAX});
    int status = request->response.status;
    if (status >= 400) {
        explain(request);
        return push_outcome_of_otlp(status);
    }
    if (status / 100 != 2)
        return outcome;
    /* The receiver has the points even if the rest of its answer is lost, and must not get them again. */
    if (outcome == PUSH_ACCEPTED)
        read_remark(&request->response.body, ret_remark);
    else
        snprintf(ret_remark->text, sizeof(ret_remark->text), "may have rejected some points: %.200s",
                 request->error.text);
    return PUSH_ACCEPTED;
}
