#include "core/config/field.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "core/base/cleanup.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/base/units.h"

static char *flag_name(const struct config_field *field) {
    if (field->flags & CONFIG_FILE_ONLY || field->type == CONFIG_SECTION || field->type == CONFIG_RECORDS)
        return NULL;
    char *name = xstrdup(field->flag ?: field->key);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    return name;
}

void slot_list_add(struct slot_list *slots, const struct config_field *fields, void *target) {
    assert(slots);
    for (const struct config_field *field = fields; field && (field->key || field->fields); field++) {
        void *member = target ? (char *)target + field->offset : NULL;
        if (field->type != CONFIG_INCLUDE) {
            APPEND(slots, (struct slot){field, member, flag_name(field)});
            continue;
        }
        if (member && field->size > 0) {
            void **pointer = member;
            member = *pointer = *pointer ?: xcalloc(1, field->size);
        }
        size_t first = slots->count;
        slot_list_add(slots, field->fields, member);
        for (size_t i = first; field->flags & CONFIG_FILE_ONLY && i < slots->count; i++)
            free(TAKE_POINTER(slots->items[i].flag));
    }
}

void slot_list_done(struct slot_list *slots) {
    assert(slots);
    FOREACH (slot, slots->items, slots->count)
        free(slot->flag);
    free(slots->items);
    *slots = (struct slot_list){0};
}

char *field_variable(const char *prefix, const char *name) {
    assert(name);
    char *variable = xasprintf("%s%s", prefix, name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return variable;
}

static int parse_bool(const char *text, bool *ret, struct error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "n", "y", "0", "1"};
    for (size_t i = 0; i < ELEMENTSOF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *ret = i % 2;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "\"%.64s\" is neither true nor false; write one of those", text);
}

static int parse_integer(const char *text, int64_t *ret, struct error *error) {
    char *end;
    errno = 0;
    *ret = strtoll(text, &end, 10);
    if (end == text || *end)
        return error_set(error, -EINVAL, "\"%.64s\" is not a whole number; write digits alone", text);
    return errno ? error_set(error, -ERANGE, "\"%.64s\" is too large", text) : 0;
}

static int set_quantity(const struct config_field *field, int64_t *member, const char *text,
                        struct error *error) {
    int64_t amount = 0;
    int r = field->type == CONFIG_DURATION ? units_parse_duration(text, &amount, error)
            : field->type == CONFIG_SIZE   ? units_parse_size(text, &amount, error)
                                           : parse_integer(text, &amount, error);
    if (r < 0)
        return r;
    bool low = amount < field->minimum;
    if (!low && (field->maximum == 0 || amount <= field->maximum)) {
        *member = amount;
        return 0;
    }
    int64_t limit = low ? field->minimum : field->maximum;
    struct units_text shown = field->type == CONFIG_DURATION ? units_duration((double)limit)
                              : field->type == CONFIG_SIZE   ? units_bytes((double)limit)
                                                             : units_count(limit);
    return error_set(error, -ERANGE, "%.64s is too %s; give at %s %s", text, low ? "small" : "large",
                     low ? "least" : "most", shown.text);
}

static int set_choice(const struct config_field *field, int *member, const char *text, struct error *error) {
    struct spelling spelling = {.typed = text};
    CLEANUP(buffer_done) struct buffer all = {0};
    for (int i = 0; field->choices[i]; i++) {
        if (strcasecmp(text, field->choices[i]) == 0) {
            *member = i;
            return 0;
        }
        spelling_consider(&spelling, field->choices[i]);
        buffer_printf(&all, "%s%s", i == 0 ? "" : field->choices[i + 1] ? ", " : " or ", field->choices[i]);
    }
    if (spelling.nearest)
        return error_set(error, -EINVAL, "unknown choice \"%.64s\"; did you mean \"%s\"?", text,
                         spelling.nearest);
    return error_set(error, -EINVAL, "unknown choice \"%.64s\"; choose %s", text, all.data);
}

static int set_pair(struct text_map *map, const char *text, struct error *error) {
    const char *equals = strrchr(text, '}');
    /* The key may be a series with labels, which holds '=' itself. */
    if (!equals || equals[1] != '=' || strcspn(text, "{") > strcspn(text, "="))
        equals = text;
    equals = strchr(equals, '=');
    if (!equals || equals == text)
        return error_set(error, -EINVAL, "\"%.64s\" is not a pair; write NAME=VALUE", text);
    CLEANUP_FREE char *key = xstrndup(text, (size_t)(equals - text));
    text_map_set(map, key, equals + 1);
    return 0;
}

int field_set(const struct config_field *field, void *member, const char *text, struct error *error) {
    assert(field && text);
    switch (field->type) {
    case CONFIG_TEXT:
        xreplace(member, text);
        return 0;
    case CONFIG_BOOL:
        return parse_bool(text, member, error);
    case CONFIG_INTEGER:
    case CONFIG_DURATION:
    case CONFIG_SIZE:
        return set_quantity(field, member, text, error);
    case CONFIG_PERCENT:
        return units_parse_percent(text, member, error);
    case CONFIG_CHOICE:
        return set_choice(field, member, text, error);
    case CONFIG_LIST:
        text_list_add(member, text);
        return 0;
    case CONFIG_MAP:
        return set_pair(member, text, error);
    default:
        return error_set(error, -EINVAL, "a group of keys takes no single value");
    }
}

int slot_check(const struct slot *slot, enum layer layer, struct error *error) {
    assert(slot);
    bool replaced = slot->top > layer && slot->field->type != CONFIG_MAP;
    return slot->field->check && !replaced ? slot->field->check(slot->member, error) : 0;
}

void field_clear(const struct config_field *field, void *member) {
    assert(field);
    if (field->type == CONFIG_TEXT) {
        xreplace(member, NULL);
    } else if (field->type == CONFIG_LIST) {
        text_list_done(member);
    } else if (field->type == CONFIG_MAP) {
        text_map_done(member);
    } else if (field->type == CONFIG_INCLUDE && field->size > 0) {
        void **pointer = member;
        if (*pointer)
            fields_clear(field->fields, *pointer);
        free(TAKE_POINTER(*pointer));
    } else if (field->type == CONFIG_INCLUDE || field->type == CONFIG_SECTION) {
        fields_clear(field->fields, member);
    } else if (field->type == CONFIG_RECORDS) {
        struct config_records *records = member;
        for (size_t i = 0; i < records->count; i++)
            fields_clear(field->fields, (char *)records->items + i * field->size);
        free(records->items);
        *records = (struct config_records){0};
    }
}

void fields_clear(const struct config_field *fields, void *target) {
    for (const struct config_field *field = fields; field && (field->key || field->fields); field++)
        field_clear(field, (char *)target + field->offset);
}

int fields_set_defaults(const struct config_field *fields, void *target, struct error *error) {
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    slot_list_add(&slots, fields, target);
    FOREACH (slot, slots.items, slots.count) {
        int r = 0;
        if (slot->field->type == CONFIG_SECTION)
            r = fields_set_defaults(slot->field->fields, slot->member, error);
        else if (slot->field->fallback)
            r = field_set(slot->field, slot->member, slot->field->fallback, error);
        if (r < 0)
            return error_wrap(error, r, "the default of %s: ", slot->field->key);
    }
    return 0;
}
