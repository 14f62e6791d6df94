/* A pusher brings one destination up to date: it sends the backlog in batches, and acts on the answers. */
#pragma once

#include "agent/output.h"
#include "agent/push/destination.h"
#include "agent/push/pusher_counts.h"

struct pusher;

/* Runs a pusher as one of the agent's outputs. */
extern const struct output_type pusher_output;

/* `destination`, `spool` and `counters` must outlive the pusher. It uses the spool from when that is open.
 * Requests are given up while `cancel_fd` is readable. */
struct pusher *pusher_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                          struct output_counters *counters);
void pusher_free(struct pusher *pusher);

/* Adds the attempts of these cursors, which are in the pusher's spool, to its backlog. */
void pusher_take_over(struct pusher *pusher, const struct cursor_list *cursors);

/* Sends the backlog, up to the first failure. Returns PUSH_ACCEPTED, PUSH_FAILED or PUSH_DENIED; a
 * failure is described in `error` and added to `backoff`. */
enum push_outcome pusher_deliver(struct pusher *pusher, struct backoff *backoff, struct error *error);

struct pusher_counts pusher_count(const struct pusher *pusher);
