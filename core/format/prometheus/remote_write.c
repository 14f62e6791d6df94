#include "core/format/prometheus/remote_write.h"

#include <assert.h>
#include <snappy-c.h>

#include "core/base/library.h"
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

static double stale_marker(void) {
    double marker;
    memcpy(&marker, &(uint64_t){STALE_MARKER_BITS}, sizeof(marker));
    return marker;
}

struct encoder {
    const char *sink;
    struct buffer *message;
    size_t sample_count;
};

/* Protobuf messages that follow one another read as one, so each series is packed as a request. */
static void add_sample(void *context, const struct step_point *point) {
    struct encoder *encoder = context;
    const struct prometheus_sample *from = point->series;
    struct buffer *message = encoder->message;
    size_t count = 0;
    CLEANUP_FREE Prompb__Label *labels = xcalloc(from->labels.count + 2, sizeof(*labels));
    labels[count++] = make_label("__name__", from->name);
    FOREACH (label, from->labels.items, from->labels.count)
        labels[count++] = make_label(label->key, label->value);
    if (encoder->sink)
        labels[count++] = make_label("sink", encoder->sink);
    CLEANUP_FREE Prompb__Label **sorted = xcalloc(count, sizeof(*sorted));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &labels[i];
    qsort(sorted, count, sizeof(*sorted), compare_labels);

    Prompb__Sample sample = PROMPB__SAMPLE__INIT;
    sample.timestamp = point->time_ms;
    sample.value = point->value ? value_to_double(*point->value) : stale_marker();
    Prompb__TimeSeries series = {PROTOBUF_C_MESSAGE_INIT(&prompb__time_series__descriptor), count, sorted, 1,
                                 &(Prompb__Sample *){&sample}};
    Prompb__WriteRequest request = {PROTOBUF_C_MESSAGE_INIT(&prompb__write_request__descriptor), 1,
                                    &(Prompb__TimeSeries *){&series}};
    char *end = buffer_reserve(message, prompb__write_request__get_packed_size(&request));
    buffer_truncate(message, message->length + prompb__write_request__pack(&request, (uint8_t *)end));
    encoder->sample_count++;
}

size_t remote_write_add(const struct worker_step *step, struct buffer *message) {
    assert(step && message);
    struct encoder encoder = {step->sink, message};
    worker_step_visit(step, add_sample, &encoder);
    return encoder.sample_count;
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
