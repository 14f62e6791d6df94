/* Where reports go. Each output has its own queue, and none of them works on the sampling thread. */
#pragma once

#include "core/base/clock.h"
#include "core/config/config.h"
#include "core/http/options.h"
#include "core/model/packed_report.h"

struct push_options {
    char *url; /* NULL or empty for none */
    struct http_options http;
};

struct output_options {
    char *state_dir;
    int64_t state_limit_bytes;
    char *dump;
    struct push_options sink, remote_write, pushgateway, otlp;
    int64_t flush_timeout_ns, summary_retention_ns;
};

/* The fields of struct output_options, for CONFIG_INCLUDE. */
extern const struct config_field output_fields[];

/* For `run`, before it starts the command: tells any agent inside where this attempt is pushed, so that
 * Prometheus does not get the same usage from both. Changes the environment. */
void outputs_announce(const struct output_options *options, const struct report *report);

struct outputs;

/* Copies what it needs from `options`. Never blocks and never fails: an output that fails warns once. */
struct outputs *outputs_open(const struct output_options *options);

/* Queues one round of reports, at most one an attempt, and takes its own references. Never blocks. Only one
 * thread at a time may call it. */
void outputs_submit(struct outputs *outputs, const struct packed_list *reports);

/* Counts since outputs_open. */
struct output_counts {
    bool pushing; /* false when every output is local */
    int64_t push_failures, dropped_reports, rejected_points;
};

/* Safe from any thread. */
struct output_counts outputs_count(struct outputs *outputs);

/* Work on local files may take this long past the deadline of outputs_close. That includes a pusher's: it
 * gives up a request at the deadline, but may have to load libcurl first, and sync the spool afterwards. */
#define OUTPUTS_LOCAL_WAIT_NS (5 * NS_PER_S)

/* Writes the local files, and gives receivers until the deadline; what is left stays spooled. Frees
 * `outputs`. After a reload, a new outputs_open follows in the same process. */
void outputs_close(struct outputs *outputs, int64_t deadline_ns);
