/* Maps the nodes of a config file onto fields. */
#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/config/field.h"
#include "core/config/yaml_syntax.h"

/* Aliases multiply what a small file holds. */
#define MERGE_DEPTH_MAX 32
#define PAIRS_MAX 10000
#define VISITS_MAX 1000000

struct reader {
    struct syntax_file file;
    yaml_document_t document;
    size_t visits;
    unsigned merge_depth;
};

#define refuse(reader, ...) syntax_refuse(&(reader)->file, __VA_ARGS__)

static int read_mapping(struct reader *reader, const struct config_field *fields, void *target,
                        const yaml_node_t *node);

static const yaml_node_t *visit(struct reader *reader, int index) {
    reader->visits++;
    return yaml_document_get_node(&reader->document, index);
}

static int expect(struct reader *reader, const yaml_node_t *node, yaml_node_type_t type,
                  const char *subject) {
    static const char *const shapes[] = {
        [YAML_SCALAR_NODE] = "a single value",
        [YAML_SEQUENCE_NODE] = "a list",
        [YAML_MAPPING_NODE] = "a mapping",
    };
    static const char *const remedies[] = {
        [YAML_SCALAR_NODE] = "write one value after the colon, in quotes if it holds [, { or \": \"",
        [YAML_SEQUENCE_NODE] = "start each entry with \"- \"",
        [YAML_MAPPING_NODE] = "write \"name: value\" lines, with a plain space after each colon",
    };
    if (reader->visits > VISITS_MAX)
        return refuse(reader, node->start_mark, "aliases repeat more than %d values; use fewer", VISITS_MAX);
    if (node->type != type)
        return refuse(reader, node->start_mark, "%.64s must be %s, not %s; %s", subject, shapes[type],
                      shapes[node->type], remedies[type]);
    if (type == YAML_SCALAR_NODE && strlen(node_text(node)) != node->data.scalar.length)
        return refuse(reader, node->start_mark, "%.64s holds a NUL character; remove it", subject);
    return 0;
}

static int blame(struct reader *reader, int r, const struct config_field *field, const yaml_node_t *node) {
    if (r >= 0)
        return 0;
    error_prefix(reader->file.error, "%s: ", field->key);
    syntax_locate(&reader->file, node->start_mark);
    return r;
}

static int read_scalar(struct reader *reader, const struct slot *slot, const yaml_node_t *node) {
    int r = expect(reader, node, YAML_SCALAR_NODE, slot->field->key);
    if (r < 0)
        return r;
    r = field_set(slot->field, slot->member, node_text(node), reader->file.error);
    if (r == 0)
        r = slot_check(slot, LAYER_FILE, reader->file.error);
    return blame(reader, r, slot->field, node);
}

static int read_list(struct reader *reader, const struct slot *slot, const yaml_node_t *node) {
    field_clear(slot->field, slot->member);
    if (node->type != YAML_SEQUENCE_NODE)
        return node->type == YAML_SCALAR_NODE ? read_scalar(reader, slot, node)
                                              : expect(reader, node, YAML_SEQUENCE_NODE, slot->field->key);
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        const yaml_node_t *entry = visit(reader, *item);
        int r = expect(reader, entry, YAML_SCALAR_NODE, "each entry");
        if (r < 0)
            return r;
        text_list_add(slot->member, node_text(entry));
    }
    return blame(reader, slot_check(slot, LAYER_FILE, reader->file.error), slot->field, node);
}

static int read_record(struct reader *reader, const struct config_field *field, void *record,
                       const yaml_node_t *node) {
    int r = expect(reader, node, YAML_MAPPING_NODE, "each entry");
    if (r == 0)
        r = fields_set_defaults(field->fields, record, reader->file.error);
    if (r == 0)
        r = read_mapping(reader, field->fields, record, node);
    return r < 0 ? r
                 : blame(reader, slot_check(&(struct slot){field, record}, LAYER_FILE, reader->file.error),
                         field, node);
}

static int read_records(struct reader *reader, const struct slot *slot, const yaml_node_t *node) {
    int r = expect(reader, node, YAML_SEQUENCE_NODE, slot->field->key);
    if (r < 0)
        return r;
    const int *items = node->data.sequence.items.start;
    size_t count = (size_t)(node->data.sequence.items.top - items), size = slot->field->size;
    struct config_records *records = slot->member;
    field_clear(slot->field, records);
    records->items = xcalloc(count, size);
    while (r == 0 && records->count < count) {
        size_t index = records->count++;
        r = read_record(reader, slot->field, (char *)records->items + index * size,
                        visit(reader, items[index]));
    }
    return r;
}

/* Calls `read` with each pair of a mapping, after those that it merges with "<<". Refuses a repeated key. */
static int read_pairs(struct reader *reader, const yaml_node_t *node, const char *subject,
                      int (*read)(struct reader *, const yaml_node_t *key, const yaml_node_t *value, void *),
                      void *context) {
    int r = expect(reader, node, YAML_MAPPING_NODE, subject);
    if (r < 0)
        return r;
    const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
    size_t count = (size_t)(node->data.mapping.pairs.top - pairs);
    if (count > PAIRS_MAX)
        return refuse(reader, node->start_mark, "%s has more keys than the limit of %d", subject, PAIRS_MAX);

    CLEANUP(text_map_done) struct text_map lines = {0};
    FOREACH (pair, pairs, count) {
        const yaml_node_t *key = visit(reader, pair->key);
        r = expect(reader, key, YAML_SCALAR_NODE, "a key");
        if (r < 0)
            return r;
        struct text_entry *line = MAP_ENSURE(&lines, node_text(key));
        if (line->value)
            return refuse(reader, key->start_mark,
                          "the key \"%.64s\" is repeated from line %s; keep one of the two", line->key,
                          line->value);
        line->value = intern_take(xasprintf("%zu", key->start_mark.line + 1));
        if (!text_equal(line->key, "<<"))
            continue;
        if (reader->merge_depth++ > MERGE_DEPTH_MAX)
            return refuse(reader, key->start_mark, "a mapping merges itself; point \"<<\" at another anchor");
        r = read_pairs(reader, visit(reader, pair->value), "\"<<\"", read, context);
        if (r < 0)
            return r;
        reader->merge_depth--;
    }
    for (size_t i = 0; r == 0 && i < count; i++) {
        const yaml_node_t *key = visit(reader, pairs[i].key);
        if (!text_equal(node_text(key), "<<"))
            r = read(reader, key, visit(reader, pairs[i].value), context);
    }
    return r;
}

static int read_map_pair(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, void *map) {
    int r = expect(reader, value, YAML_SCALAR_NODE, node_text(key));
    if (r == 0 && !node_is_null(value))
        text_map_set(map, node_text(key), node_text(value));
    return r;
}

static int read_value(struct reader *reader, const struct slot *slot, const yaml_node_t *node) {
    const struct config_field *field = slot->field;
    int r;
    switch (field->type) {
    case CONFIG_LIST:
        return read_list(reader, slot, node);
    case CONFIG_RECORDS:
        return read_records(reader, slot, node);
    case CONFIG_MAP:
        r = read_pairs(reader, node, field->key, read_map_pair, slot->member);
        break;
    case CONFIG_SECTION:
        r = expect(reader, node, YAML_MAPPING_NODE, field->key)
                ?: read_mapping(reader, field->fields, slot->member, node);
        break;
    default:
        return read_scalar(reader, slot, node);
    }
    return r < 0 ? r : blame(reader, slot_check(slot, LAYER_FILE, reader->file.error), field, node);
}

static int read_field_pair(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value,
                           void *context) {
    const struct slot_list *slots = context;
    struct spelling spelling = {.typed = node_text(key)};
    FOREACH (slot, slots->items, slots->count) {
        if (!text_equal(slot->field->key, spelling.typed))
            continue;
        if (slot->field->flags & (CONFIG_FLAG_ONLY | CONFIG_IS_FILE))
            return refuse(reader, key->start_mark, "\"%s\" cannot be set in the file; pass --%s",
                          spelling.typed, slot->flag);
        return node_is_null(value) ? 0 : read_value(reader, slot, value);
    }

    CLEANUP(buffer_done) struct buffer known = {0};
    FOREACH (slot, slots->items, slots->count) {
        if (slot->field->flags & (CONFIG_FLAG_ONLY | CONFIG_IS_FILE))
            continue;
        spelling_consider(&spelling, slot->field->key);
        buffer_printf(&known, "%s%s", known.length > 0 ? ", " : "", slot->field->key);
    }
    if (spelling.nearest)
        return refuse(reader, key->start_mark, "unknown key \"%.64s\"; did you mean \"%s\"?", spelling.typed,
                      spelling.nearest);
    return refuse(reader, key->start_mark, "unknown key \"%.64s\"; check its indentation, or use one of: %s",
                  spelling.typed, known.data ?: "");
}

static int read_mapping(struct reader *reader, const struct config_field *fields, void *target,
                        const yaml_node_t *node) {
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    slot_list_add(&slots, fields, target);
    return read_pairs(reader, node, "the config", read_field_pair, &slots);
}

int slots_read_yaml(struct slot_list *slots, const char *name, const struct buffer *text,
                    struct error *error) {
    assert(slots && text);
    struct reader reader = {{name, error}};
    int r = syntax_parse(&reader.file, text, &reader.document);
    const yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    if (r == 0 && root)
        r = read_pairs(&reader, root, "the config", read_field_pair, slots);
    yaml_document_delete(&reader.document);
    return r;
}
