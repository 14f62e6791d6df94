#include "core/format/json/parts.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/text.h"

static void put_escaped(const char *text, struct buffer *out) {
    buffer_putc(out, '"');
    for (const char *at = text;; at++) {
        const char *plain = at;
        while ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\' && *at != '<' && *at != 0x7f)
            at++;
        buffer_append(out, plain, (size_t)(at - plain));
        if (!*at)
            break;
        if (*at == '"' || *at == '\\')
            buffer_append(out, (char[]){'\\', *at}, 2);
        else
            buffer_printf(out, "\\u%04x", (unsigned)*at);
    }
    buffer_putc(out, '"');
}

static bool is_plain_ascii(char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '<';
}

void json_put_text(const char *text, struct buffer *out) {
    size_t length = 0;
    while (is_plain_ascii(text[length]))
        length++;
    if (!text[length]) {
        char *quoted = buffer_reserve(out, length + 2);
        quoted[0] = '"';
        memcpy(quoted + 1, text, length);
        memcpy(quoted + 1 + length, "\"", 2);
        out->length += length + 2;
        return;
    }
    size_t start = out->length;
    put_escaped(text, out);
    text_make_utf8(out->data + start);
}

void json_put_comma(struct buffer *out) {
    if (out->length > 0 && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[')
        buffer_putc(out, ',');
}

void json_put_name(const char *name, struct buffer *out) {
    json_put_comma(out);
    json_put_text(name, out);
    buffer_putc(out, ':');
}

void json_put_text_member(const char *name, const char *text, struct buffer *out) {
    if (!text)
        return;
    json_put_name(name, out);
    json_put_text(text, out);
}

void json_put_integer_member(const char *name, int64_t integer, struct buffer *out) {
    json_put_name(name, out);
    value_format(value_integer(integer), out);
}

void json_put_figure_member(const char *name, double figure, struct buffer *out) {
    if (!isfinite(figure))
        return;
    json_put_name(name, out);
    buffer_printf(out, fabs(figure) < 1e5 ? "%.6g" : "%.0f", figure);
}

void json_put_flag_member(const char *name, bool flag, struct buffer *out) {
    json_put_name(name, out);
    buffer_puts(out, flag ? "true" : "false");
}

void json_put_series_member(const char *name, const struct series_map *map, struct buffer *out) {
    json_put_name(name, out);
    buffer_putc(out, '{');
    FOREACH (series, map->items, map->count) {
        json_put_name(series->key, out);
        value_format(series->value, out);
    }
    buffer_putc(out, '}');
}

void json_put_opening(struct buffer *out) {
    buffer_putc(out, '{');
    json_put_integer_member("format", DOCUMENT_FORMAT, out);
}

int json_get(const json_t *object, const char *name, json_type type, enum json_presence presence,
             json_t **ret, struct error *error) {
    json_t *member = json_object_get(object, name);
    struct json_token token = json_token_of(member);
    int r = json_token_check(&token, name, type, presence, error);
    if (r == 0 && token.type != JSON_NULL)
        *ret = member;
    return r;
}

int json_get_text(const json_t *object, const char *name, enum json_presence presence, size_t length_max,
                  char **ret, struct error *error) {
    struct json_token token = json_token_of(json_object_get(object, name));
    return json_token_text(&token, name, presence, length_max, ret, error);
}

int json_get_count(const json_t *object, const char *name, enum json_presence presence, int64_t *ret,
                   struct error *error) {
    struct json_token token = json_token_of(json_object_get(object, name));
    return json_token_count(&token, name, presence, ret, error);
}

bool json_to_value(const json_t *number, struct value *ret) {
    struct json_token token = json_token_of(number);
    *ret = token.type == JSON_REAL ? token.number : value_integer(0);
    return token.type == JSON_REAL;
}

int json_parse_versioned(const char *text, size_t length, json_t **ret, struct error *error) {
    json_error_t problem;
    json_auto_t *object = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
    if (!object)
        return error_set(error, -EINVAL, "line %d: not valid JSON: %s", problem.line, problem.text);
    int64_t format = DOCUMENT_FORMAT;
    int r = json_get_count(object, "format", JSON_OPTIONAL, &format, error);
    if (r < 0)
        return r;
    if (format > DOCUMENT_FORMAT)
        return error_set(error, -EPROTONOSUPPORT,
                         "\"format\" is %" PRId64 ", newer than the %d that this version reads; upgrade it",
                         format, DOCUMENT_FORMAT);
    if (format == 0)
        return error_set(error, -EINVAL, "\"format\" is 0; formats start at 1");
    *ret = TAKE_POINTER(object);
    return 0;
}
