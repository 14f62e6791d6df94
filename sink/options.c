#include "sink/options.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/base/text.h"

#define FIELD(key, type, member, ...) \
    { key, type, offsetof(struct sink_options, member), __VA_ARGS__ }

static const struct config_field fields[] = {
    FIELD("config", CONFIG_TEXT, config, "FILE", "Read options from this YAML file.",
          .flags = CONFIG_IS_FILE),
    FIELD("listen", CONFIG_TEXT, listen, "HOST:PORT", "Where to listen; port 0 takes a free one.",
          "127.0.0.1:9788"),
    FIELD("data", CONFIG_TEXT, data, "DIR",
          "Where the store is kept; by default proctally-sink in $XDG_STATE_HOME or ~/.local/state."),
    FIELD("token_file", CONFIG_TEXT, token_file, "FILE",
          "Holds the token that pushes need, and reads too unless they have their own."),
    FIELD("read_token_file", CONFIG_TEXT, read_token_file, "FILE", "Holds the token that reads need."),
    FIELD("allow_anonymous", CONFIG_BOOL, allow_anonymous, NULL, "Listen beyond loopback without a token."),
    FIELD("tls_cert", CONFIG_TEXT, tls_cert, "FILE", "Serve HTTPS with this PEM certificate chain."),
    FIELD("tls_key", CONFIG_TEXT, tls_key, "FILE", "The certificate's PEM private key."),
    FIELD("retention", CONFIG_DURATION, retention.age_ns, "DURATION",
          "Drop a run once the sink has run this long since its last report; 0 for never.", "30d"),
    FIELD("retention_size", CONFIG_SIZE, retention.size_bytes, "SIZE",
          "Drop the oldest runs when the store is larger; 0 for no limit.", "10GiB"),
    FIELD("summary_retention", CONFIG_DURATION, retention.record_age_ns, "DURATION",
          "Keep a dropped run's summary, for runs and usage, this long after its last report; 0 for ever.",
          "365d"),
    FIELD("lost_after", CONFIG_DURATION, lost_after_ns, "DURATION",
          "Call a worker lost after this much silence, or three of its report intervals if longer.", "30s",
          .minimum = NS_PER_S),
    FIELD("metrics_window", CONFIG_DURATION, metrics_window_ns, "DURATION",
          "Keep a run in /metrics this long after its last report; 0 shows no run.", "1h"),
    FIELD("metrics_max_ended", CONFIG_INTEGER, metrics_max_ended, "N",
          "Show in /metrics the newest ended runs, up to this many attempts; 0 for no limit.", "5000",
          .maximum = 1000000000),
    FIELD("max_connections", CONFIG_INTEGER, max_connections, "N", "Open connections at most.", "16384",
          .minimum = 1, .maximum = 1000000),
    FIELD("max_body", CONFIG_SIZE, max_body_bytes, "SIZE", "The largest push.", "8MiB", .minimum = 1024,
          .maximum = 64 << 20),
    FIELD("idle_timeout", CONFIG_DURATION, idle_timeout_ns, "DURATION",
          "Close a connection that is silent for this long.", "60s", .minimum = NS_PER_S,
          .maximum = 86400 * NS_PER_S),
    FIELD("forward", CONFIG_INCLUDE, forward, .fields = forward_fields),
    {0},
};

const struct config_command sink_syntax = {
    .usage = "proctally-sink [OPTIONS]",
    .summary = "Take the reports that agents push, keep them, and merge them by job",
    .examples = "proctally-sink\n"
                "proctally-sink --listen 0.0.0.0:9788 --data /var/lib/proctally-sink --token-file token\n",
    .fields = fields,
    .environment_prefix = "PROCTALLY_SINK_",
};

int options_load(int argc, char *const *argv, struct sink_options *ret, struct error *error) {
    assert(ret);
    int r = config_load(&sink_syntax, argc, argv, ret, NULL, error);
    if (r != 0)
        return r;
    if (!ret->tls_cert != !ret->tls_key)
        return error_set(error, -EINVAL, "--tls-cert and --tls-key go together; give both");
    if (ret->data)
        return 0;
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (!text_is_empty(state))
        ret->data = xasprintf("%s/proctally-sink", state);
    else if (!text_is_empty(home))
        ret->data = xasprintf("%s/.local/state/proctally-sink", home);
    else
        return error_set(error, -EINVAL, "there is no home directory for the store; give --data");
    return 0;
}

void options_done(struct sink_options *options) {
    assert(options);
    config_done(fields, options);
}
