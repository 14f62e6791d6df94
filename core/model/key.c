#include "core/model/key.h"

#include <assert.h>
#include <stdarg.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"

#define BLANKS " \t\r"

static const char *const reserved_labels[] = {"job", "run_id", "worker", "sink", "quantile"};

void key_done(struct key *key) {
    assert(key);
    free(TAKE_POINTER(key->name));
    text_map_done(&key->labels);
}

static size_t name_length(const char *text, bool colons) {
    size_t length = 0;
    for (char c; (c = text[length]); length++) {
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (colons && c == ':');
        if (!letter && !(length > 0 && c >= '0' && c <= '9'))
            break;
    }
    return length;
}

int key_check_label(const char *label, struct error *error) {
    assert(label);
    if (!*label || label[name_length(label, false)] || text_after(label, "__"))
        return error_set(error, -EINVAL,
                         "\"%.64s\" cannot name a label; use letters, digits and _, and start with a letter",
                         label);
    FOREACH (reserved, reserved_labels, ELEMENTSOF(reserved_labels))
        if (text_equal(label, *reserved))
            return error_set(error, -EINVAL, "the label \"%s\" is reserved; choose another name", label);
    return 0;
}

static const char *skip_blanks(const char *at, enum label_syntax syntax) {
    return syntax == LABELS_EXPOSITION ? at + strspn(at, BLANKS) : at;
}

/* Reads from after an opening quote to after the closing one. */
static int parse_quoted(const char **cursor, enum label_syntax syntax, struct buffer *value,
                        struct error *error) {
    for (const char *at = *cursor;; at += 2) {
        size_t plain = strcspn(at, "\"\\");
        buffer_append(value, at, plain);
        at += plain;
        if (*at == '"') {
            *cursor = at + 1;
            return 0;
        }
        if (!*at || !at[1])
            return error_set(error, -EINVAL, "a label's value lacks its closing quote");
        if (strchr("n\"\\", at[1]))
            buffer_append(value, at[1] == 'n' ? "\n" : at + 1, 1);
        else if (syntax == LABELS_EXPOSITION)
            buffer_append(value, at, 2);
        else
            return error_set(error, -EINVAL, "in a label's value, \\ must come before n, \" or \\");
    }
}

/* Sets *ret, for the caller to free, whatever it returns. */
static int parse_label_name(const char **cursor, enum label_syntax syntax, char **ret, struct error *error) {
    size_t length = strcspn(*cursor, syntax == LABELS_EXPOSITION ? "=,}" BLANKS : "=,}");
    *ret = xstrndup(*cursor, length);
    *cursor += length;
    if (syntax == LABELS_EXPOSITION && length > 0 && key_check_label(*ret, NULL) < 0) {
        CLEANUP_FREE char *renamed = xasprintf("exported_%s", *ret);
        if (key_check_label(renamed, NULL) == 0)
            xreplace(ret, renamed);
    }
    return key_check_label(*ret, error);
}

static int parse_label(const char **cursor, enum label_syntax syntax, struct text_map *labels,
                       struct error *error) {
    CLEANUP_FREE char *label = NULL;
    int r = parse_label_name(cursor, syntax, &label, error);
    if (r < 0)
        return r;
    if (text_map_get(labels, label))
        return error_set(error, -EINVAL, "the label \"%s\" appears twice", label);
    if (labels->count == KEY_LABELS_MAX)
        return error_set(error, -E2BIG, "more labels than the limit of %d", KEY_LABELS_MAX);
    const char *at = text_after(skip_blanks(*cursor, syntax), "=");
    at = at ? text_after(skip_blanks(at, syntax), "\"") : NULL;
    if (!at)
        return error_set(error, -EINVAL, "the label \"%s\" needs a quoted value: %s=\"...\"", label, label);

    CLEANUP(buffer_done) struct buffer value = {0};
    r = parse_quoted(&at, syntax, &value, error);
    if (r == 0 && syntax == LABELS_EXPOSITION)
        text_map_set(labels, label, value.length > 0 ? text_make_utf8(value.data) : "");
    else if (r == 0 && value.length > 0)
        text_map_set(labels, label, value.data);
    *cursor = at;
    return r;
}

static int refuse_ending(struct error *error) {
    return error_set(error, -EINVAL, "labels are parted by , and end with }");
}

int key_parse_labels(const char **cursor, enum label_syntax syntax, struct text_map *labels,
                     struct error *error) {
    assert(cursor && *cursor && labels);
    const char *at = skip_blanks(*cursor, syntax);
    while (*at && *at != '}') {
        int r = parse_label(&at, syntax, labels, error);
        if (r < 0)
            return r;
        at = skip_blanks(at, syntax);
        if (*at == ',')
            at = skip_blanks(at + 1, syntax);
        else if (syntax == LABELS_KEY)
            break;
    }
    if (*at != '}')
        return refuse_ending(error);
    *cursor = at + 1;
    return 0;
}

int key_parse(const char *text, struct key *ret, struct error *error) {
    assert(text && ret);
    *ret = (struct key){0};
    if (strnlen(text, KEY_LENGTH_MAX + 1) > KEY_LENGTH_MAX)
        return error_set(error, -E2BIG, "the key is longer than the limit of %d bytes", KEY_LENGTH_MAX);
    const char *at = text + name_length(text, true);
    if (at == text || (*at && *at != '{'))
        return error_set(error, -EINVAL, "a series' name takes letters, digits, _ and :, and no digit first");
    ret->name = xstrndup(text, (size_t)(at - text));
    if (!*at)
        return 0;
    if (!text_is_utf8(at))
        return error_set(error, -EINVAL, "the labels are not valid UTF-8");

    at++;
    return key_parse_labels(&at, LABELS_KEY, &ret->labels, error) ?: *at ? refuse_ending(error) : 0;
}

void key_format(const char *name, const struct text_map *labels, struct buffer *out) {
    assert(name && out);
    buffer_puts(out, name);
    if (!labels || labels->count == 0)
        return;
    FOREACH (label, labels->items, labels->count) {
        buffer_putc(out, label == labels->items ? '{' : ',');
        buffer_puts(out, label->key);
        buffer_puts(out, "=\"");
        for (const char *at = label->value;; at++) {
            size_t plain = strcspn(at, "\"\\\n");
            buffer_append(out, at, plain);
            at += plain;
            if (!*at)
                break;
            buffer_putc(out, '\\');
            buffer_append(out, *at == '\n' ? "n" : at, 1);
        }
        buffer_putc(out, '"');
    }
    buffer_putc(out, '}');
}

int key_normalize(const char *text, char **ret, struct error *error) {
    assert(text && ret);
    CLEANUP(key_done) struct key key = {0};
    int r = key_parse(text, &key, error);
    if (r < 0)
        return r;
    if (key.labels.count == 0) {
        *ret = TAKE_POINTER(key.name);
        return 0;
    }
    CLEANUP(buffer_done) struct buffer sorted = {0};
    key_format(key.name, &key.labels, &sorted);
    /* Escaping a bare line break adds a byte. */
    if (sorted.length > KEY_LENGTH_MAX)
        return error_set(error, -E2BIG, "the key is longer than the limit of %d bytes", KEY_LENGTH_MAX);
    *ret = buffer_take(&sorted);
    return 0;
}

char *key_build(const char *name, ...) {
    assert(name);
    CLEANUP(text_map_done) struct text_map labels = {0};
    va_list arguments;
    va_start(arguments, name);
    for (const char *label; (label = va_arg(arguments, const char *));) {
        const char *value = va_arg(arguments, const char *);
        if (!text_is_empty(value))
            text_map_set(&labels, label, value);
    }
    va_end(arguments);

    struct buffer key = {0};
    key_format(name, &labels, &key);
    return text_make_utf8(buffer_take(&key));
}

bool key_has_name(const char *key, const char *name) {
    const char *rest = text_after(key, name);
    return rest && (!*rest || *rest == '{');
}

char *key_name(const char *key) {
    assert(key);
    return xstrndup(key, strcspn(key, "{"));
}

char *key_caption(const char *key) {
    assert(key);
    CLEANUP(key_done) struct key parsed = {0};
    struct buffer caption = {0};
    key_parse(key, &parsed, NULL);
    FOREACH (label, parsed.labels.items, parsed.labels.count)
        buffer_printf(&caption, caption.length > 0 ? " (%s)" : "%s", label->value);
    return buffer_take(&caption);
}

char *key_label(const char *key, const char *label) {
    assert(key && label);
    CLEANUP(key_done) struct key parsed = {0};
    return key_parse(key, &parsed, NULL) < 0 ? NULL : xstrdup(text_map_get(&parsed.labels, label));
}
