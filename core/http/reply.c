#include "core/http/reply.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base/clock.h"

#define HEADER_BYTES_MAX (256 << 10)
#define FIRST_ALLOWANCE_NS (15 * NS_PER_S)
#define BYTES_A_SECOND_MIN 8192

/* `line` does not end in a NUL. */
static void copy_value(const char *line, size_t length, const char *name, char *into, size_t size) {
    size_t at = strlen(name);
    if (length < at || strncasecmp(line, name, at) != 0)
        return;
    while (at < length && (line[at] == ' ' || line[at] == '\t'))
        at++;
    snprintf(into, size, "%.*s", (int)(length - at), line + at);
    into[strcspn(into, "\r\n")] = '\0';
}

size_t reply_take_header(char *line, size_t size, size_t count, void *argument) {
    struct reply *reply = argument;
    size_t length = size * count;
    reply->started_ns = reply->started_ns ?: clock_monotonic_ns();
    reply->header_bytes += length;
    copy_value(line, length, "Date:", reply->date, sizeof(reply->date));
    copy_value(line, length, "Retry-After:", reply->retry_after, sizeof(reply->retry_after));
    return reply->header_bytes > HEADER_BYTES_MAX ? 0 : length;
}

size_t reply_take_body(char *bytes, size_t size, size_t count, void *argument) {
    struct reply *reply = argument;
    if (reply->body->length + size * count > reply->bytes_max)
        return 0;
    buffer_append(reply->body, bytes, size * count);
    return size * count;
}

void reply_note_upload(struct reply *reply) {
    assert(reply);
    if (reply->started_ns != 0)
        reply->started_ns = clock_monotonic_ns();
}

bool reply_is_late(const struct reply *reply) {
    assert(reply);
    int64_t allowed_ns = FIRST_ALLOWANCE_NS + (int64_t)(reply->body->length / BYTES_A_SECOND_MIN) * NS_PER_S;
    return reply->started_ns != 0 && clock_monotonic_ns() - reply->started_ns > allowed_ns;
}

int reply_explain_size(const struct reply *reply, struct error *error) {
    assert(reply);
    if (reply->header_bytes > HEADER_BYTES_MAX)
        return error_set(error, -EFBIG, "the answer's headers are over %d KiB", HEADER_BYTES_MAX >> 10);
    return error_set(error, -EFBIG, "the answer is over %zu MiB", reply->bytes_max >> 20);
}

int reply_explain_delay(const struct reply *reply, struct error *error) {
    assert(reply);
    return error_set(error, -ETIMEDOUT, "the answer is too slow: %zu bytes in %" PRId64 " s",
                     reply->header_bytes + reply->body->length,
                     (clock_monotonic_ns() - reply->started_ns) / NS_PER_S);
}
