/* Takes in one reply, and keeps it within its limits of size and time, whatever the server does.
 *
 * A reply has 15 s from its first byte, and one more second for each 8 KiB of its body. So a large one may
 * come over a slow link, while one that drips is given up. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

/* Starts with `body` and `bytes_max` set, and the rest 0. */
struct reply {
    struct buffer *body;
    size_t bytes_max;

    size_t header_bytes;
    int64_t started_ns;             /* 0 until the first line arrives */
    char date[64], retry_after[64]; /* those headers' values; "" when absent */
};

/* Callbacks for libcurl, whose `argument` is the reply. They return 0 once it is too large. */
size_t reply_take_header(char *line, size_t size, size_t count, void *argument);
size_t reply_take_body(char *bytes, size_t size, size_t count, void *argument);

/* Notes that more of the request has gone out. A server may answer before it has read all of it. */
void reply_note_upload(struct reply *reply);

bool reply_is_late(const struct reply *reply);

/* Both describe the failure, and return its negative errno. */
int reply_explain_size(const struct reply *reply, struct error *error);
int reply_explain_delay(const struct reply *reply, struct error *error);
