#include "sink/store/pack.h"

#include <string.h>

#define VARINT_BYTES_MAX 10

static void put_unsigned(uint64_t number, struct buffer *out) {
    uint8_t bytes[VARINT_BYTES_MAX];
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (uint8_t)(number | 0x80);
    bytes[length++] = (uint8_t)number;
    buffer_append(out, bytes, length);
}

static void put_signed(int64_t number, struct buffer *out) {
    put_unsigned((uint64_t)number << 1 ^ (uint64_t)(number >> 63), out);
}

static void put_real(double real, struct buffer *out) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof(bits));
    put_unsigned(bits, out);
}

/* Nearly every value is an integer that is not negative, and takes the even numbers. 1 comes before a
 * fraction, and 3 before a negative integer. */
static void put_value(struct value value, struct buffer *out) {
    if (value.fractional) {
        put_unsigned(1, out);
        put_real(value.real, out);
    } else if (value.integer < 0) {
        put_unsigned(3, out);
        put_signed(value.integer, out);
    } else {
        put_unsigned((uint64_t)value.integer << 1, out);
    }
}

static void put_text(const char *text, struct buffer *out) {
    buffer_append(out, text, strlen(text) + 1);
}

static void put_texts(const struct text_map *map, struct buffer *out) {
    put_unsigned(map->count, out);
    FOREACH (entry, map->items, map->count) {
        put_text(entry->key, out);
        put_text(entry->value, out);
    }
}

static void put_keys(const struct series_map *map, struct buffer *out) {
    put_unsigned(map->count, out);
    FOREACH (series, map->items, map->count)
        put_text(series->key, out);
}

static void put_values(const struct series_map *map, struct buffer *out) {
    FOREACH (series, map->items, map->count)
        put_value(series->value, out);
}

static void put_sketch(const struct sketch *sketch, struct buffer *out) {
    put_signed(sketch->total, out);
    put_real(sketch->sum, out);
    put_unsigned(sketch->count, out);
    int32_t previous = 0;
    FOREACH (item, sketch->items, sketch->count) {
        put_signed(item->bucket - previous, out);
        put_signed(item->count, out);
        previous = item->bucket;
    }
}

void pack_layout(const struct measures *measures, struct buffer *out) {
    put_keys(&measures->counters, out);
    put_keys(&measures->gauges, out);
    put_keys(&measures->peaks, out);
    put_unsigned(measures->summaries.count, out);
    FOREACH (summary, measures->summaries.items, measures->summaries.count)
        put_text(summary->key, out);
    put_texts(&measures->unavailable, out);
    put_texts(&measures->approximate, out);
    put_texts(&measures->help, out);
}

void pack_numbers(const struct measures *measures, struct buffer *out) {
    put_values(&measures->counters, out);
    put_values(&measures->gauges, out);
    put_values(&measures->peaks, out);
}

void pack_details(const struct report *report, struct buffer *out) {
    put_unsigned(report->state, out);
    put_unsigned(report->exit.kind, out);
    put_signed(report->exit.number, out);
    put_signed(report->started_ms, out);
    put_signed(report->time_ms, out);
    put_signed(report->elapsed_ms, out);
    put_signed(report->report_interval_ms, out);
    put_text(report->host ?: "", out);
    put_texts(&report->labels, out);
    put_texts(&report->exceeded, out);
    put_unsigned(report->request.count, out);
    FOREACH (entry, report->request.items, report->request.count) {
        put_text(entry->key, out);
        put_value(entry->value, out);
    }
    FOREACH (summary, report->measures.summaries.items, report->measures.summaries.count)
        put_sketch(&summary->sketch, out);
}
