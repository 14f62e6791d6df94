# proctally-sink --config sink.yaml
#
# Each key but the two *_http is also a flag (--token-file) and a variable (PROCTALLY_SINK_TOKEN_FILE). A flag
# beats the variable, which beats this file. The values that are not commented out are the defaults.

# Any address but loopback needs token_file, or allow_anonymous.
listen: 127.0.0.1:9788

# Use a local disk: SQLite's log does not work over NFS. The default is proctally-sink in $XDG_STATE_HOME or
# ~/.local/state.
# data: /var/lib/proctally-sink

# Pushes need the first token. Reads need the second, or the first if there is no second.
# token_file: /etc/proctally/push.token
# read_token_file: /etc/proctally/read.token
allow_anonymous: false

# Serve HTTPS. Both are PEM, and are read at the start.
# tls_cert: /etc/proctally/sink.crt
# tls_key: /etc/proctally/sink.key

# Whole runs are dropped this long after their last report, or oldest first when the store passes this size.
# Only time in which the sink runs counts. 0 turns either rule off.
retention: 30d
retention_size: 10GiB

# The summary of a dropped run, which `proctally runs` and `proctally usage` show, stays this long. 0 is for ever.
summary_retention: 365d

# A running worker is shown as lost after this much silence, or three of its report intervals if that is longer.
lost_after: 30s

# A run leaves /metrics this long after its last report.
metrics_window: 1h

# /metrics shows every running run, and the newest ended ones until they hold this many attempts. 0 shows all.
metrics_max_ended: 5000

max_connections: 16384
max_body: 8MiB
idle_timeout: 60s

# Forward every worker's series to Prometheus, VictoriaMetrics or the like. See docs/scaling.md.
# remote_write: http://127.0.0.1:8428/api/v1/write
# name: cluster-a        # the `sink` label; by default HOST:PORT
# remote_write_http:
#   token_file: /etc/proctally/remote-write.token
#   headers: {X-Scope-OrgID: ads}
remote_write_interval: 15s

# Forward them to OpenTelemetry, with or without the above. See docs/opentelemetry.md.
# otlp: http://127.0.0.1:4318
# otlp_http:
#   token_file: /etc/proctally/otlp.token
otlp_interval: 15s
