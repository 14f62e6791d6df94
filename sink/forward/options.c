#include "sink/forward/options.h"

#include "core/base/clock.h"
#include "core/http/otlp.h"
#include "core/http/url.h"

#define MEMBER(name) offsetof(struct forward_options, name)

const struct config_field forward_fields[] = {
    {"remote_write", CONFIG_TEXT, MEMBER(remote_write.url), "URL",
     "Forward every worker's series by remote write.", .check = url_check},
    {"remote_write_interval", CONFIG_DURATION, MEMBER(remote_write.interval_ns), "DURATION",
     "Between forwarded samples.", "15s", .minimum = 10 * NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"remote_write_http", CONFIG_SECTION, MEMBER(remote_write.http),
     .help = "Credentials, certificates and headers for remote write.", .fields = http_remote_write_fields},
    {"otlp", CONFIG_TEXT, MEMBER(otlp.url), "URL", "Forward every worker's series by OTLP/HTTP.",
     .check = otlp_check_url},
    {"otlp_interval", CONFIG_DURATION, MEMBER(otlp.interval_ns), "DURATION",
     "Between points forwarded by OTLP.", "15s", .minimum = 10 * NS_PER_MS, .maximum = 86400 * NS_PER_S},
    {"otlp_http", CONFIG_SECTION, MEMBER(otlp.http),
     .help = "Credentials, certificates and headers for OTLP.", .fields = http_otlp_fields},
    {"name", CONFIG_TEXT, MEMBER(name), "NAME",
     "The `sink` label of forwarded series; by default HOST:PORT."},
    {0},
};
