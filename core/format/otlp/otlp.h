/* Metrics in the OpenTelemetry protocol. docs/opentelemetry.md has the mapping. */
#pragma once

#include "core/format/prometheus/worker_step.h"

/* Appends the worker, as one resource, to the body of a request, which starts empty. Returns the number of
 * points. */
size_t otlp_add(const struct worker_step *step, struct buffer *body);
