/* Forwards the store by remote write and by OTLP, as a scrape of /metrics would see it, under a `sink` label.
 * Each receiver has a thread, a reader and a place of its own, so a slow one holds up nothing. The store is
 * the queue: after an outage a receiver gets the present state of every run that has changed since its last
 * success. */
#pragma once

#include "sink/forward/options.h"

struct forward;
struct sink;

/* Call it once the store is open. *ret is NULL when no URL is configured. */
int forward_start(struct sink *sink, const struct forward_options *options, struct forward **ret,
                  struct error *error);

/* Gives up any request, and frees. Accepts NULL. */
void forward_stop(struct forward *forward);
