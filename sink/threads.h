/* Starts and stops the threads of sink.h. */
#pragma once

#include "sink/sink.h"

/* Opens the store and starts the threads. Call sink_done whatever it returned. */
int sink_start(struct sink *sink, const struct sink_options *options, struct error *error);

/* Returns once every request that was queued is in `answered`. */
void sink_stop(struct sink *sink);
void sink_done(struct sink *sink);
