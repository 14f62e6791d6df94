#include "agent/push/destination.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/format/json/json.h"
#include "core/http/url.h"

static const struct receiver *const receivers[] = {&receiver_sink, &receiver_remote_write,
                                                   &receiver_pushgateway, &receiver_otlp};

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

void destination_done(struct destination *destination) {
    assert(destination);
    free(destination->url);
    http_options_done(&destination->http);
}

uint64_t destination_hash(const struct destination *destination) {
    assert(destination);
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
    assert(destination);
    assert(out);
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

void destination_init_spool(const struct destination *destination, struct spool *ret) {
    assert(destination);
    assert(ret);
    struct buffer record = {0};
    destination_write(destination, &record);
    *ret = (struct spool){
        .fd = -1, .destination_hash = destination_hash(destination), .record = buffer_take(&record)};
}

static bool parse_record(const struct buffer *text, struct destination *ret) {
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
    return ret->receiver && !text_is_empty(ret->url) && url_check(&ret->url, NULL) == 0;
}

int destination_read(const struct spool *spool, struct destination *ret, struct error *error) {
    assert(spool);
    assert(ret);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = spool_read_record(spool, &text, error);
    if (r < 0 && r != -ENOENT)
        return r;
    /* The hash in the spool's name serves as the record's checksum. */
    if (r < 0 || !parse_record(&text, ret) || destination_hash(ret) != spool->destination_hash)
        return error_set(error, -EBADMSG, "%s/" SPOOL_RECORD_FILE " is damaged", spool->path);
    /* Release 0.1.0 let a config set these headers. */
    http_options_remove_headers(&ret->http, ret->receiver->reserved_headers);
    return 0;
}
