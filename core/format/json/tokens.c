#include "core/format/json/tokens.h"

#include <assert.h>
#include <math.h>

#include "core/base/alloc.h"

struct value json_number_of(double real) {
    return real == trunc(real) && fabs(real) <= 0x1p53 ? value_integer((int64_t)real) : value_real(real);
}

struct json_token json_token_of(const json_t *value) {
    if (json_is_integer(value))
        return (struct json_token){JSON_REAL, 1, .number = value_integer(json_integer_value(value))};
    if (json_is_real(value))
        return (struct json_token){JSON_REAL, 1, .number = json_number_of(json_real_value(value))};
    if (json_is_string(value))
        return (struct json_token){JSON_STRING, 1, json_string_length(value),
                                   .text = json_string_value(value)};
    return (struct json_token){value ? json_typeof(value) : JSON_NULL, 1,
                               json_object_size(value) + json_array_size(value)};
}

// NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth of what it parses
static void add_tree(struct json_tokens *tokens, const char *name, json_t *tree) {
    size_t first = tokens->count, index;
    const char *key;
    json_t *child;
    APPEND(tokens, json_token_of(tree));
    json_object_foreach (tree, key, child)
        add_tree(tokens, key, child);
    json_array_foreach (tree, index, child)
        add_tree(tokens, NULL, child);
    tokens->items[first].name = name;
    tokens->items[first].size = (uint32_t)(tokens->count - first);
}

void json_tokens_of_tree(const json_t *tree, struct json_tokens *ret) {
    assert(ret);
    add_tree(ret, NULL, (json_t *)tree);
}

void json_tokens_done(struct json_tokens *tokens) {
    free(tokens->items);
    free(tokens->texts);
    json_decref(tokens->tree);
    *tokens = (struct json_tokens){0};
}

const struct json_token *json_token_member(const struct json_token *object, const char *name) {
    static const struct json_token missing = {JSON_NULL, 1};
    assert(object && name);
    if (object->type == JSON_OBJECT)
        FOREACH_TOKEN (member, object)
            if (*member->name == *name && strcmp(member->name, name) == 0)
                return member;
    return &missing;
}

int json_token_check(const struct json_token *member, const char *name, json_type type,
                     enum json_presence presence, struct error *error) {
    static const char *const type_names[] = {
        [JSON_OBJECT] = "an object",
        [JSON_ARRAY] = "an array",
        [JSON_STRING] = "a string",
        [JSON_REAL] = "a number",
    };
    assert(member && name);
    if (member->type == JSON_NULL)
        return presence == JSON_REQUIRED ? error_set(error, -EINVAL, "\"%s\" is missing", name) : 0;
    return member->type == type ? 0 : error_set(error, -EINVAL, "\"%s\" must be %s", name, type_names[type]);
}

int json_token_text(const struct json_token *member, const char *name, enum json_presence presence,
                    size_t length_max, char **ret, struct error *error) {
    int r = json_token_check(member, name, JSON_STRING, presence, error);
    if (r < 0 || member->type == JSON_NULL)
        return r;
    if (member->count > length_max)
        return error_set(error, -E2BIG, "\"%s\" is longer than the limit of %zu bytes", name, length_max);
    if (member->count == 0 && presence == JSON_REQUIRED)
        return error_set(error, -EINVAL, "\"%s\" is empty", name);
    xreplace(ret, member->text);
    return 0;
}

int json_token_count(const struct json_token *member, const char *name, enum json_presence presence,
                     int64_t *ret, struct error *error) {
    int r = json_token_check(member, name, JSON_REAL, presence, error);
    if (r < 0 || member->type == JSON_NULL)
        return r;
    if (member->number.fractional || member->number.integer < 0)
        return error_set(error, -EINVAL, "\"%s\" must be a whole number, 0 or more", name);
    *ret = member->number.integer;
    return 0;
}
