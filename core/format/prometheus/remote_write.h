/* Prometheus remote write 1.0. */
#pragma once

#include "core/base/error.h"
#include "core/format/prometheus/worker_step.h"

/* The request's headers; ends with NULL. */
extern const char *const remote_write_headers[];

/* Appends the step's points to a message, which starts empty. A series ends with a stale marker. Returns the
 * number of samples. */
size_t remote_write_add(const struct worker_step *step, struct buffer *message);

/* Appends the request's body. Loads snappy on first use, since that brings in the C++ runtime. */
int remote_write_compress(const struct buffer *message, struct buffer *body, struct error *error);
