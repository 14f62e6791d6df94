/* yajl makes the tokens, and builds no tree. But yajl lets some things pass that are not JSON, and its
 * messages name no line. So text that yajl refuses, or might read wrongly, goes to jansson, which decides. */
#include <assert.h>
#include <math.h>
#include <yajl/yajl_parse.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/format/json/tokens.h"

#define DEPTH_MAX 32

struct parser {
    struct json_tokens *tokens;
    char *free_text;  /* in tokens->texts, which is as long as the JSON and so never moves */
    const char *name; /* for the next token */
    size_t open[DEPTH_MAX], depth;
};

/* yajl's callbacks return 0 to stop it. */
static int add_token(struct parser *parser, struct json_token token) {
    if (parser->depth > 0)
        parser->tokens->items[parser->open[parser->depth - 1]].count++;
    token.size = 1;
    token.name = TAKE_POINTER(parser->name);
    APPEND(parser->tokens, token);
    return 1;
}

static int on_null(void *parser) {
    return add_token(parser, (struct json_token){JSON_NULL});
}

static int on_boolean(void *parser, int flag) {
    return add_token(parser, (struct json_token){flag ? JSON_TRUE : JSON_FALSE});
}

static char *copy_text(struct parser *parser, const void *bytes, size_t length) {
    parser->free_text[length] = '\0';
    return memcpy(parser->free_text, bytes, length);
}

static int on_number(void *context, const char *digits, size_t length) {
    char *end;
    const char *text = copy_text(context, digits, length);
    struct value number = value_integer(strtoll(text, &end, 10));
    if (*end)
        number = json_number_of(strtod(text, &end));
    /* strtod stops short in a locale that has a decimal comma. */
    return !*end && isfinite(value_to_double(number)) &&
           add_token(context, (struct json_token){JSON_REAL, .number = number});
}

/* Returns NULL if the text holds a NUL, or is not UTF-8. */
static const char *keep_text(struct parser *parser, const unsigned char *bytes, size_t length) {
    const char *text = copy_text(parser, bytes, length);
    parser->free_text += length + 1;
    return strlen(text) == length && text_is_utf8(text) ? text : NULL;
}

static int on_string(void *parser, const unsigned char *bytes, size_t length) {
    const char *text = keep_text(parser, bytes, length);
    return text && add_token(parser, (struct json_token){JSON_STRING, .count = length, .text = text});
}

static int on_name(void *context, const unsigned char *bytes, size_t length) {
    struct parser *parser = context;
    parser->name = keep_text(parser, bytes, length);
    return parser->name != NULL;
}

static int open_container(struct parser *parser, json_type type) {
    if (parser->depth == DEPTH_MAX)
        return 0;
    add_token(parser, (struct json_token){type});
    parser->open[parser->depth++] = parser->tokens->count - 1;
    return 1;
}

static int on_object(void *parser) {
    return open_container(parser, JSON_OBJECT);
}

static int on_array(void *parser) {
    return open_container(parser, JSON_ARRAY);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool repeats_a_name(const struct json_token *object) {
    CLEANUP_FREE const char **names = xreallocarray(NULL, object->count, sizeof(*names));
    size_t count = 0;
    bool rising = true;
    FOREACH_TOKEN (member, object) {
        rising = rising && (count == 0 || strcmp(names[count - 1], member->name) < 0);
        names[count++] = member->name;
    }
    if (rising)
        return false;
    qsort(names, count, sizeof(*names), compare_names);
    for (size_t i = 1; i < count; i++)
        if (text_equal(names[i - 1], names[i]))
            return true;
    return false;
}

static int on_end(void *context) {
    struct parser *parser = context;
    size_t index = parser->open[--parser->depth];
    struct json_token *container = &parser->tokens->items[index];
    container->size = (uint32_t)(parser->tokens->count - index);
    return container->type == JSON_ARRAY || container->count < 2 || !repeats_a_name(container);
}

/* yajl takes \v and \f for space, and does not check that the surrogates \uD800 to \uDFFF come in pairs. */
static bool suits_yajl(const char *text, size_t length) {
    const char *end = text + length;
    if (memchr(text, '\v', length) || memchr(text, '\f', length))
        return false;
    for (const char *at = text; (at = memchr(at, '\\', (size_t)(end - at))); at++)
        if (end - at > 2 && at[1] == 'u' && (at[2] == 'd' || at[2] == 'D'))
            return false;
    return true;
}

static bool parse_with_yajl(const char *text, size_t length, struct json_tokens *ret) {
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,   NULL,     on_number, on_string,
                                             on_object, on_name,    on_end, on_array, on_end};
    ret->texts = xreallocarray(NULL, length + 1, 1);
    struct parser parser = {ret, ret->texts};
    yajl_handle handle = xcheck(yajl_alloc(&callbacks, NULL, &parser));
    yajl_config(handle, yajl_dont_validate_strings, 1);
    yajl_config(handle, yajl_allow_trailing_garbage, 1);
    bool parsed = yajl_parse(handle, (const unsigned char *)text, length) == yajl_status_ok &&
                  ret->count > 0 && parser.depth == 0 && yajl_get_bytes_consumed(handle) == length;
    yajl_free(handle);
    return parsed;
}

/* Copies the JSON, with each integer that 64 bits cannot hold replaced by the nearest that they can. */
static void saturate_integers(const char *json, size_t json_length, struct buffer *out) {
    CLEANUP_FREE char *text = xstrndup(json, json_length);
    bool quoted = false;
    for (const char *at = text, *end; *at; at = end) {
        size_t length = quoted ? 0 : strspn(at, "-+.eE0123456789");
        end = at + (length ?: *at == '\\' && at[1] ? 2 : 1);
        quoted ^= *at == '"';
        char *parsed = NULL;
        errno = 0;
        int64_t integer = length > 0 ? strtoll(at, &parsed, 10) : 0;
        if (errno == ERANGE && parsed == end && strchr("123456789", at[*at == '-']))
            value_format(value_integer(integer), out);
        else
            buffer_append(out, at, (size_t)(end - at));
    }
}

static json_t *parse_with_jansson(const char *text, size_t length, json_error_t *problem) {
    size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY;
    json_t *tree = json_loadb(text, length, flags, problem);
    if (tree || json_error_code(problem) != json_error_numeric_overflow || memchr(text, 0, length))
        return tree;
    CLEANUP(buffer_done) struct buffer saturated = {0};
    saturate_integers(text, length, &saturated);
    return json_loadb(saturated.data, saturated.length, flags, problem);
}

int json_tokens_parse(const char *text, size_t length, size_t first_line, struct json_tokens *ret,
                      struct error *error) {
    assert(text && ret);
    size_t trimmed = length;
    while (trimmed > 0 && text[trimmed - 1] && strchr(" \t\r\n", text[trimmed - 1]))
        trimmed--;
    if (suits_yajl(text, trimmed) && parse_with_yajl(text, trimmed, ret))
        return 0;
    json_tokens_done(ret);
    json_error_t problem;
    ret->tree = parse_with_jansson(text, length, &problem);
    if (!ret->tree)
        return error_set(
            error, -EINVAL, "line %zu: not valid JSON: %s", first_line + (size_t)problem.line - 1,
            json_error_code(&problem) == json_error_null_character ? "text holds \\u0000" : problem.text);
    json_tokens_of_tree(ret->tree, ret);
    return 0;
}
