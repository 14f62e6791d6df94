/* The config file. libyaml deals with encodings and line endings; this maps its nodes onto fields. */
#include <yaml.h>

#include "core/base/cleanup.h"
#include "core/base/spelling.h"
#include "core/base/text.h"
#include "core/config/field.h"

/* libyaml's cost is quadratic in depth and in anchors, and aliases multiply what a small file holds. */
#define DEPTH_MAX 32
#define ANCHORS_MAX 1000
#define PAIRS_MAX 10000
#define VISITS_MAX 1000000

struct reader {
    const char *name;
    yaml_document_t document;
    size_t visits;
    unsigned merge_depth;
    struct error *error;
};

/* Puts the place before a message that is already in the reader's error. */
static void locate(struct reader *reader, yaml_mark_t mark) {
    error_prefix(reader->error, "%s:%zu:%zu: ", reader->name, mark.line + 1, mark.column + 1);
}

#define refuse(reader, mark, ...) \
    (error_format((reader)->error, 0, __VA_ARGS__), locate((reader), (mark)), -EINVAL)

static int read_mapping(struct reader *reader, const struct config_field *fields, void *target,
                        const yaml_node_t *node);

static const yaml_node_t *visit(struct reader *reader, int index) {
    reader->visits++;
    return yaml_document_get_node(&reader->document, index);
}

static const char *text_of(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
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
    if (type == YAML_SCALAR_NODE && strlen(text_of(node)) != node->data.scalar.length)
        return refuse(reader, node->start_mark, "%.64s holds a NUL character; remove it", subject);
    return 0;
}

static int blame(struct reader *reader, int r, const struct config_field *field, const yaml_node_t *node) {
    if (r >= 0)
        return 0;
    error_prefix(reader->error, "%s: ", field->key);
    locate(reader, node->start_mark);
    return r;
}

static int read_scalar(struct reader *reader, const struct slot *slot, const yaml_node_t *node) {
    int r = expect(reader, node, YAML_SCALAR_NODE, slot->field->key);
    if (r < 0)
        return r;
    r = field_set(slot->field, slot->member, text_of(node), reader->error);
    if (r == 0)
        r = field_check(slot->field, slot->member, reader->error);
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
        text_list_add(slot->member, text_of(entry));
    }
    return blame(reader, field_check(slot->field, slot->member, reader->error), slot->field, node);
}

static int read_record(struct reader *reader, const struct config_field *field, void *record,
                       const yaml_node_t *node) {
    int r = expect(reader, node, YAML_MAPPING_NODE, "each entry");
    if (r == 0)
        r = fields_set_defaults(field->fields, record, reader->error);
    if (r == 0)
        r = read_mapping(reader, field->fields, record, node);
    return r < 0 ? r : blame(reader, field_check(field, record, reader->error), field, node);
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
        struct text_entry *line = MAP_ENSURE(&lines, text_of(key));
        if (line->value)
            return refuse(reader, key->start_mark,
                          "the key \"%.64s\" is repeated from line %s; keep one of the two", line->key,
                          line->value);
        line->value = xasprintf("%zu", key->start_mark.line + 1);
        if (!text_equal(line->key, "<<"))
            continue;
        if (reader->merge_depth++ > DEPTH_MAX)
            return refuse(reader, key->start_mark, "a mapping merges itself; point \"<<\" at another anchor");
        r = read_pairs(reader, visit(reader, pair->value), "\"<<\"", read, context);
        if (r < 0)
            return r;
        reader->merge_depth--;
    }
    for (size_t i = 0; r == 0 && i < count; i++) {
        const yaml_node_t *key = visit(reader, pairs[i].key);
        if (!text_equal(text_of(key), "<<"))
            r = read(reader, key, visit(reader, pairs[i].value), context);
    }
    return r;
}

static int read_map_pair(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, void *map) {
    int r = expect(reader, value, YAML_SCALAR_NODE, text_of(key));
    if (r == 0 && !is_null(value))
        text_map_set(map, text_of(key), text_of(value));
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
    return r < 0 ? r : blame(reader, field_check(field, slot->member, reader->error), field, node);
}

static int read_field_pair(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value,
                           void *context) {
    const struct slot_list *slots = context;
    struct spelling spelling = {.typed = text_of(key)};
    FOREACH (slot, slots->items, slots->count) {
        if (!text_equal(slot->field->key, spelling.typed))
            continue;
        if (slot->field->flags & (CONFIG_FLAG_ONLY | CONFIG_IS_FILE))
            return refuse(reader, key->start_mark, "\"%s\" cannot be set in the file; pass --%s",
                          spelling.typed, slot->flag);
        return is_null(value) ? 0 : read_value(reader, slot, value);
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

static int refuse_syntax(struct reader *reader, const yaml_parser_t *parser, const struct buffer *text) {
    static const char *const remedies[][2] = {
        {"escape", "put text that holds a backslash in single quotes"},
        {"tab", "indent with spaces, not tabs"},
        {"cannot start any token",
         "indent with spaces, not tabs, and quote a value that starts with @, ` or %"},
        {"alias", "quote a value that starts with *"},
    };
    const char *problem = parser->problem ?: "out of memory";
    yaml_mark_t mark = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR) {
        /* For these libyaml gives only an offset. */
        for (size_t i = 0; i < MIN(parser->problem_offset, text->length); i++)
            mark = text->data[i] == '\n' ? (yaml_mark_t){.line = mark.line + 1}
                                         : (yaml_mark_t){.line = mark.line, .column = mark.column + 1};
        return refuse(reader, mark, "%s; save the file as UTF-8 text", problem);
    }
    const char *remedy = "check the indentation and the quotes, and quote a value that holds \": \"";
    for (size_t i = ELEMENTSOF(remedies); i-- > 0;)
        if (strstr(problem, remedies[i][0]))
            remedy = remedies[i][1];
    if (parser->context && parser->context_mark.line != mark.line)
        return refuse(reader, mark, "%s, %s from line %zu; %s", problem, parser->context,
                      parser->context_mark.line + 1, remedy);
    return refuse(reader, mark, "%s; %s", problem, remedy);
}

static void start_parser(yaml_parser_t *parser, const struct buffer *text) {
    parser = xcheck(yaml_parser_initialize(parser) ? parser : NULL);
    yaml_parser_set_input_string(parser, (const unsigned char *)(text->data ?: ""), text->length);
}

/* A pass over the tokens, which stops at a limit before the loader would meet it. */
static int check_limits(struct reader *reader, const struct buffer *text) {
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, text);
    for (int depth = 0, anchors = 0;;) {
        CLEANUP(yaml_token_delete) yaml_token_t token = {0};
        if (!yaml_parser_scan(&parser, &token) || token.type == YAML_STREAM_END_TOKEN)
            return 0; /* the loader meets any error again, or an earlier one */
        yaml_token_type_t type = token.type;
        anchors += type == YAML_ANCHOR_TOKEN || type == YAML_TAG_DIRECTIVE_TOKEN;
        depth += type == YAML_FLOW_SEQUENCE_START_TOKEN || type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -= depth > 0 && (type == YAML_FLOW_SEQUENCE_END_TOKEN || type == YAML_FLOW_MAPPING_END_TOKEN);
        if (depth > DEPTH_MAX)
            return refuse(reader, token.start_mark, "brackets nest deeper than the limit of %d", DEPTH_MAX);
        if (anchors > ANCHORS_MAX)
            return refuse(reader, token.start_mark, "more anchors than the limit of %d", ANCHORS_MAX);
    }
}

int fields_read_yaml(const struct config_field *fields, void *target, const char *name,
                     const struct buffer *text, struct error *error) {
    struct reader reader = {.name = name, .error = error};
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, text);
    int r = check_limits(&reader, text);
    for (bool seen = false, more = true; r == 0 && more;) {
        if (!yaml_parser_load(&parser, &reader.document))
            return refuse_syntax(&reader, &parser, text);
        const yaml_node_t *root = yaml_document_get_root_node(&reader.document);
        more = root;
        if (root && !is_null(root)) {
            r = seen ? refuse(&reader, root->start_mark, "a second document starts here; remove the \"---\"")
                     : read_mapping(&reader, fields, target, root);
            seen = true;
        }
        yaml_document_delete(&reader.document);
    }
    return r;
}
