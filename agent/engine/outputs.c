#include "agent/engine/outputs.h"

#include <assert.h>
#include <sys/timerfd.h>

#include "agent/engine/push_gate.h"
#include "agent/nesting.h"
#include "agent/push/pusher.h"
#include "agent/state/dump.h"
#include "agent/state/journal_writer.h"
#include "agent/state/prune.h"
#include "agent/state/state_dir.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/http/otlp.h"
#include "core/http/url.h"

/* A shorter wait would take a disk that is merely busy for one that hangs. */
#define DRAIN_WAIT_MIN_NS (750 * NS_PER_MS)

#define MEMBER(name) offsetof(struct output_options, name)

const struct config_field output_fields[] = {
    {"dump", CONFIG_TEXT, MEMBER(dump), "FILE",
     "Also keep the latest reports in FILE: JSON, or Prometheus text for *.prom"},
    {"sink", CONFIG_TEXT, MEMBER(sink.url), "URL", "Push to a proctally sink", .check = url_check},
    {"sink_http", CONFIG_INCLUDE, MEMBER(sink.http), .fields = http_sink_fields},
    {"remote_write", CONFIG_TEXT, MEMBER(remote_write.url), "URL", "Push by Prometheus remote write",
     .check = url_check},
    {"remote_write_http", CONFIG_SECTION, MEMBER(remote_write.http),
     .help = "Credentials, certificates and headers for remote write", .fields = http_remote_write_fields},
    {"pushgateway", CONFIG_TEXT, MEMBER(pushgateway.url), "URL", "Push to a Prometheus Pushgateway",
     .check = url_check},
    {"pushgateway_http", CONFIG_SECTION, MEMBER(pushgateway.http),
     .help = "Credentials, certificates and headers for the Pushgateway", .fields = http_pushgateway_fields},
    {"otlp", CONFIG_TEXT, MEMBER(otlp.url), "URL", "Push metrics to OpenTelemetry, by OTLP/HTTP",
     .check = otlp_check_url},
    {"otlp_http", CONFIG_SECTION, MEMBER(otlp.http), .help = "Credentials, certificates and headers for OTLP",
     .fields = http_otlp_fields},
    {"flush_timeout", CONFIG_DURATION, MEMBER(flush_timeout_ns), "DURATION",
     "How long the exit may wait for receivers; what is left stays spooled", "2s",
     .maximum = 86400 * NS_PER_S},
    {"state_dir", CONFIG_TEXT, MEMBER(state_dir), "DIR", STATE_DIR_HELP},
    {"state_limit", CONFIG_SIZE, MEMBER(state_limit_bytes), "SIZE",
     "How much of that folder this host may fill", "256MiB", .minimum = 32 * PRUNE_BLOCK_BYTES},
    {"summary_retention", CONFIG_DURATION, MEMBER(summary_retention_ns), "DURATION",
     "How long that folder keeps a run's summary, once its history is gone; 0 for ever", "365d"},
    {0},
};

static const struct push_output {
    const struct receiver *receiver;
    size_t offset; /* of its push_options */
} push_outputs[] = {
    {&receiver_sink, MEMBER(sink)},
    {&receiver_remote_write, MEMBER(remote_write)},
    {&receiver_pushgateway, MEMBER(pushgateway)},
    {&receiver_otlp, MEMBER(otlp)},
};

struct outputs {
    struct output_counters counters;
    struct output_thread *journal_writer, *dump;

    /* The first `pusher_count` of each array are in use, and those at one index belong together. */
    struct output_thread *pushers[ELEMENTSOF(push_outputs)];
    struct destination destinations[ELEMENTSOF(push_outputs)];
    struct spool spools[ELEMENTSOF(push_outputs)];
    size_t pusher_count;

    struct push_gate gate;
    int deadline_fd; /* readable once the deadline of outputs_close has passed */
};

/* Returns false if that output is not configured. */
static bool find_destination(const struct output_options *options, const struct push_output *output,
                             struct destination *ret) {
    const struct push_options *push = (const void *)((const char *)options + output->offset);
    if (text_is_empty(push->url))
        return false;
    *ret = (struct destination){output->receiver, xstrdup(push->url)};
    /* A sink's token goes to no one else. With no sink, --token-file and the TLS flags apply to the others.
     */
    bool inherits = text_is_empty(options->sink.url) && http_options_are_empty(&push->http);
    http_options_copy(&ret->http, inherits ? &options->sink.http : &push->http);
    if (output->receiver->complete)
        output->receiver->complete(&ret->url, &ret->http);
    return true;
}

void outputs_announce(const struct output_options *options, const struct report *report) {
    assert(options);
    assert(report);
    FOREACH (output, push_outputs, ELEMENTSOF(push_outputs)) {
        CLEANUP(destination_done) struct destination destination = {0};
        if (!output->receiver->skips_enclosed && find_destination(options, output, &destination))
            nesting_announce(destination_hash(&destination), report);
    }
    if (!text_is_empty(options->dump) && dump_is_textfile(options->dump))
        nesting_announce_textfile(options->dump, report);
}

static void start_pusher(struct outputs *outputs, const struct output_options *options,
                         const struct push_output *output) {
    size_t index = outputs->pusher_count;
    struct destination *destination = &outputs->destinations[index];
    if (!find_destination(options, output, destination))
        return;
    outputs->pusher_count++;
    if (outputs->deadline_fd < 0)
        outputs->deadline_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    destination_init_spool(destination, &outputs->spools[index]);
    struct pusher *pusher =
        pusher_new(destination, &outputs->spools[index], outputs->deadline_fd, &outputs->counters);
    outputs->pushers[index] = output_thread_start(&pusher_output, pusher, &outputs->counters);
}

static void release_to_pushers(void *gate, const struct update_list *updates) {
    push_gate_release(gate, updates);
}

struct outputs *outputs_open(const struct output_options *options) {
    assert(options);
    struct outputs *outputs = NEW(struct outputs);
    outputs->deadline_fd = -1;
    FOREACH (output, push_outputs, ELEMENTSOF(push_outputs))
        start_pusher(outputs, options, output);
    push_gate_init(&outputs->gate, outputs->pushers, outputs->spools, outputs->pusher_count);
    struct journal_writer *writer = journal_writer_new(&(struct journal_writer_options){
        .state_dir = options->state_dir,
        .limit_bytes = options->state_limit_bytes,
        .archive_age_ns = options->summary_retention_ns,
        .spools = outputs->spools,
        .spool_count = outputs->pusher_count,
        .counters = &outputs->counters,
        .written = release_to_pushers,
        .context = &outputs->gate,
    });
    outputs->journal_writer = output_thread_start(&journal_writer_output, writer, &outputs->counters);
    if (!text_is_empty(options->dump))
        outputs->dump = output_thread_start(&dump_output, dump_new(options->dump), &outputs->counters);
    return outputs;
}

void outputs_submit(struct outputs *outputs, const struct packed_list *reports) {
    assert(outputs);
    assert(reports);
    if (reports->count == 0)
        return;
    CLEANUP(update_list_done) struct update_list updates = {0};
    FOREACH (report, reports->items, reports->count)
        update_list_add(&updates, &(struct update){journal_name_of(&(*report)->head), .report = *report,
                                                   .first_seq = (*report)->head.seq});
    push_gate_hold(&outputs->gate, &updates);
    output_thread_submit(outputs->journal_writer, &updates);
    if (outputs->dump)
        output_thread_submit(outputs->dump, &updates);
}

struct output_counts outputs_count(struct outputs *outputs) {
    assert(outputs);
    return (struct output_counts){outputs->pusher_count > 0, outputs->counters.push_failures,
                                  outputs->counters.dropped_reports, outputs->counters.rejected_points};
}

static bool close_pushers(struct outputs *outputs, int64_t deadline_ns, int64_t local_deadline_ns) {
    bool finished = true;
    FOREACH (thread, outputs->pushers, outputs->pusher_count)
        output_thread_close(*thread, deadline_ns);
    for (size_t i = 0; i < outputs->pusher_count; i++) {
        if (output_thread_join(outputs->pushers[i], local_deadline_ns)) {
            spool_close(&outputs->spools[i]);
            destination_done(&outputs->destinations[i]);
        } else {
            finished = false;
        }
    }
    return finished;
}

void outputs_close(struct outputs *outputs, int64_t deadline_ns) {
    assert(outputs);
    int64_t local_deadline_ns = MAX(deadline_ns, clock_monotonic_ns()) + OUTPUTS_LOCAL_WAIT_NS;
    if (outputs->deadline_fd >= 0)
        timerfd_settime(outputs->deadline_fd, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = clock_timespec(MAX(deadline_ns, 1))}, NULL);
    output_thread_close(outputs->journal_writer, deadline_ns);
    if (outputs->dump)
        output_thread_close(outputs->dump, deadline_ns);

    /* If the state directory hangs, the receivers get the second half of the time that is left. */
    int64_t now_ns = clock_monotonic_ns(), half_ns = (deadline_ns - now_ns) / 2;
    if (half_ns >= DRAIN_WAIT_MIN_NS)
        push_gate_drain(&outputs->gate, now_ns + MIN(half_ns, PUSH_GATE_WAIT_MAX_NS));

    /* A stuck thread may wake at any time, so whatever it uses is never freed. */
    bool finished = output_thread_join(outputs->journal_writer, local_deadline_ns);
    if (finished)
        finished = close_pushers(outputs, deadline_ns, local_deadline_ns);
    else
        log_warning("the state directory does not respond; the last reports may be lost");
    if (outputs->dump && !output_thread_join(outputs->dump, local_deadline_ns)) {
        log_warning("the dump file does not respond; it may lack the last reports");
        finished = false;
    }
    if (finished) {
        push_gate_done(&outputs->gate);
        closep(&outputs->deadline_fd);
        free(outputs);
    }
}
