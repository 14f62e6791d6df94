#include "core/format/prometheus/remote_write.h"

#include <assert.h>
#include <snappy-c.h>

#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/library.h"
#include "core/format/prometheus/prometheus.h"
#include "core/model/key.h"
#include "core/model/thinning.h"
#include "remote_write.pb-c.h"

#define STALE_MARKER_BITS UINT64_C(0x7ff0000000000002)

const char *const remote_write_headers[] = {"Content-Type: application/x-protobuf",
                                            "Content-Encoding: snappy",
                                            "X-Prometheus-Remote-Write-Version: 0.1.0", NULL};

static struct {
    __typeof__(snappy_max_compressed_length) *max_compressed_length;
    __typeof__(snappy_compress) *compress;
} snappy;

static struct library libsnappy = {
    "libsnappy.so.1", (const char *const[]){"snappy_max_compressed_length", "snappy_compress", NULL},
    &snappy};

static int compare_labels(const void *left, const void *right) {
    return strcmp((*(Prompb__Label *const *)left)->name, (*(Prompb__Label *const *)right)->name);
}

static Prompb__Label make_label(const char *name, const char *value) {
    Prompb__Label label = PROMPB__LABEL__INIT;
    label.name = (char *)name;
    label.value = (char *)value;
    return label;
}

/* Protobuf messages that follow one another read as one, so each series is packed as a request. */
static void add_sample(const struct remote_write_step *step, const struct prometheus_sample *from,
                       int64_t time_ms, double value, struct buffer *message) {
    size_t count = 0;
    CLEANUP_FREE Prompb__Label *labels = xcalloc(from->labels.count + 2, sizeof(*labels));
    labels[count++] = make_label("__name__", from->name);
    FOREACH (label, from->labels.items, from->labels.count)
        labels[count++] = make_label(label->key, label->value);
    if (step->sink)
        labels[count++] = make_label("sink", step->sink);
    CLEANUP_FREE Prompb__Label **sorted = xcalloc(count, sizeof(*sorted));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &labels[i];
    qsort(sorted, count, sizeof(*sorted), compare_labels);

    Prompb__Sample sample = PROMPB__SAMPLE__INIT;
    sample.timestamp = time_ms;
    sample.value = value;
    Prompb__TimeSeries series = {PROTOBUF_C_MESSAGE_INIT(&prompb__time_series__descriptor), count, sorted, 1,
                                 &(Prompb__Sample *){&sample}};
    Prompb__WriteRequest request = {PROTOBUF_C_MESSAGE_INIT(&prompb__write_request__descriptor), 1,
                                    &(Prompb__TimeSeries *){&series}};
    char *end = buffer_reserve(message, prompb__write_request__get_packed_size(&request));
    buffer_truncate(message, message->length + prompb__write_request__pack(&request, (uint8_t *)end));
}

static double stale_marker(void) {
    double marker;
    memcpy(&marker, &(uint64_t){STALE_MARKER_BITS}, sizeof(marker));
    return marker;
}

/* A series takes one sample a millisecond, in order. Each is dated back from its report, as far as there is
 * room. Returns how many were added. */
static size_t add_earlier_samples(const struct remote_write_step *step,
                                  const struct prometheus_sample *series, struct buffer *message) {
    const struct report *report = group_latest(step->attempts);
    const struct sample_line *line =
        step->after_ms != 0 && series->gauge && series->key ? MAP_FIND(&report->samples, series->key) : NULL;
    if (!line || step->time_ms - step->after_ms <= (int64_t)line->count)
        return 0;
    int64_t time_ms = step->after_ms, left = (int64_t)line->count;
    FOREACH (sample, line->items, line->count) {
        int64_t age_ms = MAX(thinning_position_ms(report) - sample->elapsed_ms, left);
        time_ms = MAX(step->time_ms - age_ms, time_ms + 1);
        add_sample(step, series, time_ms,
                   value_to_double(sample->value) / (series->from_ns ? (double)NS_PER_S : 1), message);
        left--;
    }
    return line->count;
}

static const char *identify(const struct prometheus_sample *sample, struct buffer *scratch) {
    buffer_truncate(scratch, 0);
    key_format(sample->name, &sample->labels, scratch);
    return scratch->data;
}

size_t remote_write_add(const struct remote_write_step *step, struct buffer *message) {
    assert(step && message);
    CLEANUP(series_map_done) struct series_map written = {0};
    CLEANUP(buffer_done) struct buffer scratch = {0};
    const struct prometheus_sample *sample;
    size_t count = 0;

    CLEANUP(prometheus_walk_freep)
    struct prometheus_walk *now = prometheus_walk_new(step->attempts, PROMETHEUS_LIVE_GAUGES);
    while ((sample = prometheus_walk_next(now))) {
        count += add_earlier_samples(step, sample, message) + 1;
        add_sample(step, sample, step->time_ms, value_to_double(sample->value), message);
        series_map_set(&written, identify(sample, &scratch), sample->value);
    }

    CLEANUP(prometheus_walk_freep)
    struct prometheus_walk *before = prometheus_walk_new(step->before, PROMETHEUS_LAST_GAUGES);
    while ((sample = prometheus_walk_next(before))) {
        if (sample->gauge && !series_map_get(&written, identify(sample, &scratch))) {
            count += add_earlier_samples(step, sample, message) + 1;
            add_sample(step, sample, step->time_ms, stale_marker(), message);
        }
    }
    return count;
}

int remote_write_compress(const struct buffer *message, struct buffer *body, struct error *error) {
    assert(message && body);
    int r = library_load(&libsnappy, error);
    if (r < 0)
        return r;
    size_t length = snappy.max_compressed_length(message->length);
    if (snappy.compress(message->data, message->length, buffer_reserve(body, length), &length) != SNAPPY_OK)
        return error_set(error, -EIO, "snappy could not compress the request");
    buffer_truncate(body, body->length + length);
    return 0;
}
