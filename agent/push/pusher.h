/* A courier brings one destination up to date: it batches what is owed, splits, and retries. */
#pragma once

#include "agent/engine/output_thread.h"
#include "agent/state/spool.h"

struct courier;

/* The output of a lane that pushes. */
extern const struct output_type courier_output;

/* `destination`, `spool` and `tally` must outlive the courier. It uses the spool from when that is open.
 * Requests are given up while `cancel_fd` is readable. */
struct courier *courier_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                            struct output_tally *tally);
void courier_free(struct courier *courier);

/* Takes on what these cursors of its spool say is owed. */
void courier_take_over(struct courier *courier, const struct cursor_list *cursors);

/* Sends all that is owed, up to the first failure. Returns PUSH_ACCEPTED, PUSH_FAILED or PUSH_DENIED; a
 * failure is described in `error` and added to `backoff`. */
enum push_outcome courier_deliver(struct courier *courier, struct backoff *backoff, struct error *error);

struct courier_counts {
    int64_t delivered;
    int64_t dropped;   /* refused by the destination, or damaged */
    int64_t set_aside; /* left in the spool, with a warning, and not tried again by this courier */
};

struct courier_counts courier_count(const struct courier *courier);
