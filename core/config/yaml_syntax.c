#include "core/config/yaml_syntax.h"

#include <assert.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

/* libyaml's cost is quadratic in depth and in anchors. */
#define DEPTH_MAX 32
#define ANCHORS_MAX 1000

#define NO_BREAK_SPACE "\xc2\xa0"

void syntax_locate(const struct syntax_file *file, yaml_mark_t mark) {
    assert(file);
    error_prefix(file->error, "%s:%zu:%zu: ", file->name, mark.line + 1, mark.column + 1);
}

const char *node_text(const yaml_node_t *node) {
    assert(node);
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

bool node_is_null(const yaml_node_t *node) {
    assert(node);
    const char *text = node_text(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
}

/* Returns the number, from 1, of the last line up to the mark's that has a no-break space; or 0. It passes
 * for a plain space, and YAML takes it for a letter. */
static size_t find_no_break_space(const struct buffer *text, yaml_mark_t mark) {
    size_t found = 0, line = 0;
    for (const char *at = text->data ?: ""; *at && line <= mark.line; line += *at++ == '\n')
        if (text_after(at, NO_BREAK_SPACE))
            found = line + 1;
    return found;
}

static int refuse_syntax(const struct syntax_file *file, const yaml_parser_t *parser,
                         const struct buffer *text) {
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
        return syntax_refuse(file, mark, "%s; save the file as UTF-8 text", problem);
    }
    const char *remedy = "check the indentation and the quotes, and quote a value that holds \": \"";
    for (size_t i = ELEMENTSOF(remedies); i-- > 0;) /* the first that matches wins */
        if (strstr(problem, remedies[i][0]))
            remedy = remedies[i][1];
    size_t suspect = find_no_break_space(text, mark);
    if (suspect > 0)
        return syntax_refuse(file, mark, "%s; line %zu holds a no-break space: type a plain one, and %s",
                             problem, suspect, remedy);
    if (parser->context && parser->context_mark.line != mark.line)
        return syntax_refuse(file, mark, "%s, %s from line %zu; %s", problem, parser->context,
                             parser->context_mark.line + 1, remedy);
    return syntax_refuse(file, mark, "%s; %s", problem, remedy);
}

static void start_parser(yaml_parser_t *parser, const struct buffer *text) {
    parser = xcheck(yaml_parser_initialize(parser) ? parser : NULL);
    yaml_parser_set_input_string(parser, (const unsigned char *)(text->data ?: ""), text->length);
}

/* A pass over the tokens, which stops at a limit before the loader would meet it. */
static int check_limits(const struct syntax_file *file, const struct buffer *text) {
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
            return syntax_refuse(file, token.start_mark, "brackets nest deeper than the limit of %d",
                                 DEPTH_MAX);
        if (anchors > ANCHORS_MAX)
            return syntax_refuse(file, token.start_mark, "more anchors than the limit of %d", ANCHORS_MAX);
    }
}

int syntax_parse(const struct syntax_file *file, const struct buffer *text, yaml_document_t *ret) {
    assert(file && text && ret);
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, text);
    int r = check_limits(file, text);
    if (r < 0)
        return r;
    for (;;) {
        CLEANUP(yaml_document_delete) yaml_document_t document = {0};
        if (!yaml_parser_load(&parser, &document))
            return refuse_syntax(file, &parser, text);
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        if (!root)
            return 0;
        if (node_is_null(root))
            continue;
        if (yaml_document_get_root_node(ret))
            return syntax_refuse(file, root->start_mark, "a second document starts here; remove the \"---\"");
        *ret = TAKE_VALUE(document, (yaml_document_t){0});
    }
}
