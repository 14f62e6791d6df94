/* Within the OTLP format: what each series is called, and what kind of metric it is. */
#pragma once

#include "core/format/prometheus/prometheus.h"

enum otlp_kind {
    OTLP_GAUGE,
    OTLP_COUNTER, /* a sum that never falls */
    OTLP_UP_DOWN, /* a sum that may */
    OTLP_SUMMARY,
};

struct otlp_naming {
    const char *name, *unit, *description;
    enum otlp_kind kind;
    const char *attribute, *attribute_value; /* one more for each point, or NULL */
};

/* The series under its own name, which is kept in `scratch`. A receiver that turns that name into a
 * Prometheus name by OpenTelemetry's rules arrives at the one that remote write uses. */
struct otlp_naming otlp_own_naming(const struct prometheus_sample *series, struct buffer *scratch);

/* The series under a name of the semantic conventions, or NULL if none has its meaning. */
const struct otlp_naming *otlp_standard_naming(const struct prometheus_sample *series);
