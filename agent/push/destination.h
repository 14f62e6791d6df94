/* Where reports are pushed: a receiver's protocol, its URL and its credentials. */
#pragma once

#include "agent/push/receiver.h"
#include "agent/state/spool.h"

struct destination {
    const struct receiver *receiver;
    char *url;
    struct http_options http;
};

void destination_done(struct destination *destination);

/* Equal for destinations that store reports in the same place. */
uint64_t destination_hash(const struct destination *destination);

/* Appends the destination as JSON. The text holds the paths of secrets, not their content. */
void destination_write(const struct destination *destination, struct buffer *out);

/* Prepares a spool for this destination. Nothing is on disk until spool_create. */
void destination_init_spool(const struct destination *destination, struct spool *ret);

/* Reads the destination that an open spool records. Returns -EBADMSG if the record is missing or damaged, and
 * `ret` then holds whatever could be read. */
int destination_read(const struct spool *spool, struct destination *ret, struct error *error);
