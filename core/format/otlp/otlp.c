#include "core/format/otlp/otlp.h"

#include <assert.h>

#include "core/analysis/group.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/format/otlp/names.h"
#include "otlp.pb-c.h"

#define TEMPORALITY_CUMULATIVE 2
#define FLAG_NO_VALUE 1

/* Starts as {0}, and borrows its texts. */
struct attributes {
    struct attribute {
        Otlp__Attribute pair;
        Otlp__Attribute__Value value;
    } * items;
    size_t count, capacity;
    Otlp__Attribute **list; /* from attributes_list */
};

/* One worker's metrics, by name. */
struct encoder {
    const struct worker_step *step;
    int64_t start_ms;
    struct encoded_metric {
        char *key, *description;
        const char *unit;
        enum otlp_kind kind;
        struct buffer points; /* packed */
    } * items;
    size_t count, capacity;
    size_t point_count;
    struct attributes attributes;
    struct buffer name;
};

static void attributes_done(struct attributes *attributes) {
    free(attributes->items);
    free(attributes->list);
}

static void attributes_add(struct attributes *attributes, const char *key, const char *text) {
    if (text_is_empty(text))
        return;
    struct attribute attribute = {OTLP__ATTRIBUTE__INIT, OTLP__ATTRIBUTE__VALUE__INIT};
    attribute.pair.key = (char *)key;
    attribute.value.text = (char *)text;
    APPEND(attributes, attribute);
}

/* Valid until the next attributes_add. */
static Otlp__Attribute **attributes_list(struct attributes *attributes) {
    attributes->list = xreallocarray(attributes->list, attributes->count + 1, sizeof(*attributes->list));
    for (size_t i = 0; i < attributes->count; i++) {
        attributes->items[i].pair.value = &attributes->items[i].value;
        attributes->list[i] = &attributes->items[i].pair;
    }
    return attributes->list;
}

static void encoder_done(struct encoder *encoder) {
    FOREACH (metric, encoder->items, encoder->count) {
        intern_release(metric->key);
        free(metric->description);
        buffer_done(&metric->points);
    }
    free(encoder->items);
    attributes_done(&encoder->attributes);
    buffer_done(&encoder->name);
}

/* Protobuf messages that follow one another read as one. */
static void pack(const ProtobufCMessage *message, struct buffer *out) {
    char *end = buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    buffer_truncate(out, out->length + protobuf_c_message_pack(message, (uint8_t *)end));
}

static uint64_t unix_ns(int64_t time_ms) {
    return (uint64_t)MIN(MAX(time_ms, 1), INT64_MAX / NS_PER_MS) * NS_PER_MS;
}

static void pack_number(struct encoder *encoder, const struct step_point *from,
                        struct encoded_metric *metric) {
    Otlp__NumberPoint point = OTLP__NUMBER_POINT__INIT;
    point.has_start_ns = true;
    point.start_ns = unix_ns(MIN(encoder->start_ms, from->time_ms));
    point.time_ns = unix_ns(from->time_ms);
    point.n_attributes = encoder->attributes.count;
    point.attributes = attributes_list(&encoder->attributes);
    if (!from->value) {
        point.has_flags = true;
        point.flags = FLAG_NO_VALUE;
    } else if (from->value->fractional) {
        point.has_real = true;
        point.real = from->value->real;
    } else {
        point.has_integer = true;
        point.integer = from->value->integer;
    }
    Otlp__NumberPoints points = OTLP__NUMBER_POINTS__INIT;
    points.n_points = 1;
    points.points = &(Otlp__NumberPoint *){&point};
    points.has_temporality = points.has_is_monotonic =
        metric->kind != OTLP_GAUGE && metric->points.length == 0;
    points.temporality = TEMPORALITY_CUMULATIVE;
    points.is_monotonic = metric->kind == OTLP_COUNTER;
    pack(&points.base, &metric->points);
}

static void pack_summary(struct encoder *encoder, const struct step_point *from,
                         struct encoded_metric *metric) {
    const struct sketch *sketch = from->series->sketch;
    Otlp__SummaryPoint__Quantile quantiles[SKETCH_QUANTILES], *list[SKETCH_QUANTILES];
    Otlp__SummaryPoint point = OTLP__SUMMARY_POINT__INIT;
    point.start_ns = unix_ns(MIN(encoder->start_ms, from->time_ms));
    point.time_ns = unix_ns(from->time_ms);
    point.n_attributes = encoder->attributes.count;
    point.attributes = attributes_list(&encoder->attributes);
    point.count = (uint64_t)sketch->total;
    point.sum = sketch->sum / from->series->divisor;
    point.has_flags = !from->value;
    point.flags = FLAG_NO_VALUE;
    point.quantiles = list;
    for (size_t i = 0; i < SKETCH_QUANTILES; i++) {
        quantiles[i] = (Otlp__SummaryPoint__Quantile)OTLP__SUMMARY_POINT__QUANTILE__INIT;
        quantiles[i].rank = sketch_quantiles[i].rank;
        /* The protocol allows no negative quantile. */
        if (!sketch_quantile(sketch, quantiles[i].rank, &quantiles[i].value) || quantiles[i].value < 0)
            continue;
        quantiles[i].value /= from->series->divisor;
        list[point.n_quantiles++] = &quantiles[i];
    }
    Otlp__SummaryPoints points = OTLP__SUMMARY_POINTS__INIT;
    points.n_points = 1;
    points.points = &(Otlp__SummaryPoint *){&point};
    pack(&points.base, &metric->points);
}

static void add_named(struct encoder *encoder, const struct step_point *point,
                      const struct otlp_naming *naming) {
    struct encoded_metric *metric = MAP_ENSURE(encoder, naming->name);
    if (!metric->description)
        *metric =
            (struct encoded_metric){metric->key, xstrdup(naming->description), naming->unit, naming->kind};
    if (metric->kind != naming->kind)
        return; /* the end of a series whose name has passed to one of another kind */

    /* The job is the resource's service.name, from which Prometheus makes the label again. */
    encoder->attributes.count = 0;
    FOREACH (label, point->series->labels.items, point->series->labels.count)
        if (!text_equal(label->key, "job"))
            attributes_add(&encoder->attributes, label->key, label->value);
    attributes_add(&encoder->attributes, "sink", encoder->step->sink);
    attributes_add(&encoder->attributes, naming->attribute, naming->attribute_value);
    (naming->kind == OTLP_SUMMARY ? pack_summary : pack_number)(encoder, point, metric);
    encoder->point_count++;
}

static void add_point(void *context, const struct step_point *point) {
    struct encoder *encoder = context;
    if (point->series->kind == SERIES_SUMMARY && !point->series->sketch)
        return;
    struct otlp_naming own = otlp_own_naming(point->series, &encoder->name);
    add_named(encoder, point, &own);
    const struct otlp_naming *standard = otlp_standard_naming(point->series);
    if (standard)
        add_named(encoder, point, standard);
}

static Otlp__Metric describe(const struct encoded_metric *from) {
    Otlp__Metric metric = OTLP__METRIC__INIT;
    metric.name = from->key;
    metric.description = from->description;
    metric.unit = (char *)from->unit;
    metric.gauge = metric.sum = metric.summary =
        (ProtobufCBinaryData){from->points.length, (uint8_t *)from->points.data};
    metric.has_gauge = from->kind == OTLP_GAUGE;
    metric.has_sum = from->kind == OTLP_COUNTER || from->kind == OTLP_UP_DOWN;
    metric.has_summary = from->kind == OTLP_SUMMARY;
    return metric;
}

static void pack_resource(const struct worker_step *step, Otlp__ScopeMetrics *metrics, struct buffer *body) {
    const struct report *report = group_latest(step->attempts);
    bool of_sink = !*report->worker;
    CLEANUP_FREE char *instance =
        xasprintf("%s%s%s", report->run_id, *report->run_id ? "/" : "", report->worker);
    CLEANUP(attributes_done) struct attributes attributes = {0};
    attributes_add(&attributes, "service.name", of_sink ? "proctally-sink" : report->job);
    attributes_add(&attributes, "service.instance.id", of_sink ? step->sink : instance);
    attributes_add(&attributes, "host.name", report->host);

    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    resource.n_attributes = attributes.count;
    resource.attributes = attributes_list(&attributes);
    Otlp__ResourceMetrics whole = {PROTOBUF_C_MESSAGE_INIT(&otlp__resource_metrics__descriptor), &resource, 1,
                                   &metrics};
    Otlp__Request request = {PROTOBUF_C_MESSAGE_INIT(&otlp__request__descriptor), 1,
                             &(Otlp__ResourceMetrics *){&whole}};
    pack(&request.base, body);
}

size_t otlp_add(const struct worker_step *step, struct buffer *body) {
    assert(step && body);
    /* A sum over attempts counts from the start of the first. */
    CLEANUP(encoder_done) struct encoder encoder = {step, INT64_MAX};
    FOREACH (report, step->attempts->items, step->attempts->count)
        encoder.start_ms = MIN(encoder.start_ms, (*report)->started_ms);
    worker_step_visit(step, add_point, &encoder);

    CLEANUP_FREE Otlp__Metric *metrics = xcalloc(encoder.count, sizeof(*metrics));
    CLEANUP_FREE Otlp__Metric **list = xcalloc(encoder.count, sizeof(*list));
    for (size_t i = 0; i < encoder.count; i++) {
        metrics[i] = describe(&encoder.items[i]);
        list[i] = &metrics[i];
    }
    Otlp__ScopeMetrics__Scope scope = {PROTOBUF_C_MESSAGE_INIT(&otlp__scope_metrics__scope__descriptor),
                                       "proctally", PROCTALLY_VERSION};
    pack_resource(step,
                  &(Otlp__ScopeMetrics){PROTOBUF_C_MESSAGE_INIT(&otlp__scope_metrics__descriptor), &scope,
                                        encoder.count, list},
                  body);
    return encoder.point_count;
}
