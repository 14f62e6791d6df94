#include "agent/push/receiver.h"

#include "core/base/text.h"
#include "core/format/json/json.h"
#include "core/http/url.h"

static const struct receiver *const receivers[] = {&receiver_sink, &receiver_remote_write,
                                                   &receiver_pushgateway};

static const struct text_member {
    const char *key;
    size_t offset;
} text_members[] = {
    {"url", offsetof(struct destination, url)},
    {"token_file", offsetof(struct destination, http.token_file)},
    {"ca_file", offsetof(struct destination, http.ca_file)},
    {"cert_file", offsetof(struct destination, http.cert_file)},
    {"key_file", offsetof(struct destination, http.key_file)},
    {"username", offsetof(struct destination, http.username)},
    {"password_file", offsetof(struct destination, http.password_file)},
};

enum push_outcome push_request(struct push *push, const struct http_request *request) {
    int r = http_client_send(push->client, request, &push->response, &push->error);
    push->timed_out = r == -ETIMEDOUT;
    if (r < 0)
        return PUSH_FAILED;
    enum push_outcome outcome = push_outcome_of(push->response.status);
    if (outcome != PUSH_ACCEPTED)
        http_response_explain(&push->response, &push->error);
    return outcome;
}

void destination_done(struct destination *destination) {
    free(destination->url);
    http_options_done(&destination->http);
}

uint64_t destination_hash(const struct destination *destination) {
    const struct http_options *http = &destination->http;
    CLEANUP_FREE char *url = url_join(destination->url, "/");
    CLEANUP(buffer_done) struct buffer text = {0};
    /* A user or a header can name a tenant. */
    buffer_printf(&text, "%s\n%s\n%s", destination->receiver->name, url, http->username ?: "");
    FOREACH (header, http->headers.items, http->headers.count)
        buffer_printf(&text, "\n%s: %s", header->key, header->value);
    return text_hash(TEXT_HASH_SEED, text.data, text.length);
}

static char **locate(const struct destination *destination, const struct text_member *member) {
    return (char **)(void *)((char *)destination + member->offset);
}

void destination_write(const struct destination *destination, struct buffer *out) {
    json_t *headers = json_object();
    FOREACH (header, destination->http.headers.items, destination->http.headers.count)
        json_object_set_new(headers, header->key, json_string(header->value));
    json_auto_t *object =
        json_pack("{s:s, s:o}", "receiver", destination->receiver->name, "headers", headers);
    FOREACH (member, text_members, ELEMENTSOF(text_members))
        json_object_set_new(object, member->key, json_string(*locate(destination, member)));
    CLEANUP_FREE char *text = xcheck(json_dumps(object, JSON_INDENT(2)));
    buffer_printf(out, "%s\n", text);
}

int destination_read(const struct buffer *text, struct destination *ret, struct error *error) {
    json_auto_t *object = json_loadb(text->data, text->length, 0, NULL);
    FOREACH (receiver, receivers, ELEMENTSOF(receivers))
        if (text_equal((*receiver)->name, json_string_value(json_object_get(object, "receiver"))))
            ret->receiver = *receiver;
    FOREACH (member, text_members, ELEMENTSOF(text_members))
        *locate(ret, member) = xstrdup(json_string_value(json_object_get(object, member->key)));
    json_t *headers = json_object_get(object, "headers"), *value;
    const char *name;
    json_object_foreach (headers, name, value)
        text_map_set(&ret->http.headers, name, json_string_value(value) ?: "");
    if (!ret->receiver || text_is_empty(ret->url))
        return error_set(error, -EBADMSG, "it does not name a known receiver and its URL");
    return url_check(&ret->url, error);
}
