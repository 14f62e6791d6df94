/* A pusher brings one destination up to date: it batches what is owed, splits, and retries. */
#pragma once

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"

struct pusher;

/* The output of a lane that pushes. */
extern const struct output_type pusher_output;

/* `destination`, `spool` and `counters` must outlive the pusher. It uses the spool from when that is open.
 * Requests are given up while `cancel_fd` is readable. */
struct pusher *pusher_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                          struct output_counters *counters);
void pusher_free(struct pusher *pusher);

/* Takes on what these cursors of its spool say is owed. */
void pusher_take_over(struct pusher *pusher, const struct cursor_list *cursors);

/* Sends all that is owed, up to the first failure. Returns PUSH_ACCEPTED, PUSH_FAILED or PUSH_DENIED; a
 * failure is described in `error` and added to `backoff`. */
enum push_outcome pusher_deliver(struct pusher *pusher, struct backoff *backoff, struct error *error);

struct pusher_counts {
    int64_t delivered;
    int64_t dropped;   /* refused by the destination, or damaged */
    int64_t set_aside; /* left in the spool, with a warning, and not tried again by this pusher */
};

struct pusher_counts pusher_count(const struct pusher *pusher);
