#include "core/format/json/samples.h"

#include <assert.h>

#include "core/format/json/parts.h"

void json_put_samples(const struct sample_map *samples, struct buffer *out) {
    assert(samples && out);
    if (sample_map_is_empty(samples))
        return;
    buffer_puts(out, JSON_SAMPLES_OPENING);
    FOREACH (line, samples->items, samples->count) {
        if (line->count == 0)
            continue;
        json_put_name(line->key, out);
        buffer_putc(out, '[');
        FOREACH (sample, line->items, line->count) {
            json_put_comma(out);
            buffer_putc(out, '[');
            value_format(value_integer(sample->elapsed_ms), out);
            buffer_putc(out, ',');
            value_format(sample->value, out);
            buffer_putc(out, ']');
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, '}');
}

void json_add_samples(const struct sample_map *samples, struct buffer *out) {
    assert(samples && out);
    buffer_truncate(out, out->length - 1); /* the closing brace */
    json_put_samples(samples, out);
    buffer_putc(out, '}');
}

int json_get_sample_line(const struct json_token *pairs, int64_t until_ms, struct sample_line *line,
                         struct error *error) {
    assert(pairs && line);
    if (pairs->type != JSON_ARRAY)
        return error_set(error, -EINVAL, "the value must be a list of [elapsed_ms, value]");
    if (pairs->count > SAMPLES_MAX)
        return error_set(error, -E2BIG, "%zu samples are more than the limit of %d", pairs->count,
                         SAMPLES_MAX);
    RESERVE(line->items, line->capacity, pairs->count);
    int64_t previous_ms = 0;
    FOREACH_TOKEN (pair, pairs) {
        if (pair->type != JSON_ARRAY || pair->count != 2 || pair[1].type != JSON_REAL ||
            pair[1].number.fractional || pair[2].type != JSON_REAL)
            return error_set(error, -EINVAL, "a sample must be [elapsed_ms, value]");
        struct sample sample = {pair[1].number.integer, pair[2].number};
        if (sample.elapsed_ms < previous_ms || sample.elapsed_ms > until_ms)
            return error_set(error, -EINVAL,
                             "samples must be in order, from 0 to the report's \"elapsed_ms\"");
        previous_ms = sample.elapsed_ms;
        APPEND(line, sample);
    }
    return 0;
}
