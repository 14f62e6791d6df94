/* A table of fields as users see it: the walk, and --help. */
#include <assert.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "core/config/config.h"
#include "core/config/field.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 80

struct walk {
    const char *environment_prefix;
    bool has_file;
    void (*visit)(const struct config_option *option, void *context);
    void *context;
};

static char *describe_value(const struct config_field *field) {
    static const char *const by_type[CONFIG_RECORDS + 1] = {
        [CONFIG_TEXT] = "TEXT",      [CONFIG_INTEGER] = "N",       [CONFIG_DURATION] = "DURATION",
        [CONFIG_SIZE] = "SIZE",      [CONFIG_PERCENT] = "PERCENT", [CONFIG_LIST] = "TEXT",
        [CONFIG_MAP] = "NAME=VALUE",
    };
    if (field->placeholder || field->type != CONFIG_CHOICE)
        return xstrdup(field->placeholder ?: by_type[field->type]);
    struct buffer choices = {0};
    for (const char *const *choice = field->choices; *choice; choice++)
        buffer_printf(&choices, "%s%s", choices.length > 0 ? "|" : "", *choice);
    return buffer_take(&choices);
}

static bool has_file(const struct config_command *command) {
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    slot_list_add(&slots, command->fields, NULL);
    FOREACH (slot, slots.items, slots.count)
        if (slot->field->flags & CONFIG_IS_FILE)
            return true;
    return false;
}

static void walk_level(const struct walk *walk, const struct config_field *fields, const char *path,
                       unsigned depth) {
    CLEANUP(slot_list_done) struct slot_list slots = {0};
    slot_list_add(&slots, fields, NULL);
    FOREACH (slot, slots.items, slots.count) {
        const struct config_field *field = slot->field;
        CLEANUP_FREE char *flag = slot->flag && depth == 0 ? xasprintf("--%s", slot->flag) : NULL;
        CLEANUP_FREE char *value = describe_value(field), *variable = NULL, *key = NULL;
        if (flag && walk->environment_prefix && !(field->flags & CONFIG_FLAG_ONLY))
            variable = field_variable(walk->environment_prefix, field->key);
        if (walk->has_file && !(field->flags & (CONFIG_FLAG_ONLY | CONFIG_IS_FILE)))
            key = xasprintf("%s%s", path, field->key);
        walk->visit(&(struct config_option){field, flag, value, variable, key, depth}, walk->context);
        if (field->fields) {
            CLEANUP_FREE char *inner =
                xasprintf("%s%s%s.", path, field->key, field->type == CONFIG_RECORDS ? "[]" : "");
            walk_level(walk, field->fields, inner, depth + 1);
        }
    }
}

void config_walk(const struct config_command *command,
                 void (*visit)(const struct config_option *option, void *context), void *context) {
    assert(command);
    walk_level(&(struct walk){command->environment_prefix, has_file(command), visit, context},
               command->fields, "", 0);
}

/* Appends words and a line break, folding to `indent`, where the cursor stands. */
static void put_folded(struct buffer *out, const char *text, int indent) {
    for (int column = indent; *(text += strspn(text, " \n"));) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > HELP_WIDTH) {
            buffer_printf(out, "\n%*s", indent, "");
            column = indent;
        }
        buffer_printf(out, "%s%.*s", column > indent ? " " : "", length, text);
        column += length + (column > indent);
        text += length;
    }
    buffer_putc(out, '\n');
}

static void put_entry(struct buffer *out, const char *term, const char *text) {
    if (strlen(term) + 4 > HELP_COLUMN)
        buffer_printf(out, "  %s\n%*s", term, HELP_COLUMN, "");
    else
        buffer_printf(out, "  %-*s", HELP_COLUMN - 2, term);
    put_folded(out, text, HELP_COLUMN);
}

/* Tables may leave out the full stop. */
static void put_sentence(struct buffer *out, const char *text) {
    buffer_printf(out, "%s%s", text, !*text || text_ends_with(text, ".") ? "" : ".");
}

struct help {
    struct buffer flags, keys, variables;
};

static void add_option(const struct config_option *option, void *context) {
    struct help *help = context;
    const struct config_field *field = option->field;
    if (option->depth > 0)
        return;
    CLEANUP(buffer_done) struct buffer term = {0}, text = {0};
    bool on = field->type == CONFIG_BOOL && text_equal(field->fallback, "true");
    if (field->letter)
        buffer_printf(&term, "-%c, ", field->letter);
    if (option->flag)
        buffer_printf(&term, "--%s%s%s%s", on ? "[no-]" : "", option->flag + 2, option->value ? " " : "",
                      option->value ?: "");
    else
        buffer_printf(&term, "%s:", field->key);
    put_sentence(&text, field->help ?: "");
    if (!text_is_empty(field->fallback) && (field->type != CONFIG_BOOL || on))
        buffer_printf(&text, " (default: %s)", on ? "on" : field->fallback);
    put_entry(option->flag ? &help->flags : &help->keys, term.data, text.data);
    if (option->variable)
        buffer_printf(&help->variables, "%s ", option->variable);
}

void config_help(const struct config_command *command, struct buffer *out) {
    assert(command && out);
    struct help help = {0};
    config_walk(command, add_option, &help);
    put_entry(&help.flags, "-h, --help", "Print this help.");

    buffer_printf(out, "Usage: %s\n\n", command->usage);
    CLEANUP(buffer_done) struct buffer summary = {0};
    put_sentence(&summary, command->summary);
    put_folded(out, summary.data, 0);
    buffer_printf(out, "\nOptions:\n%s", help.flags.data);
    if (help.keys.length > 0)
        buffer_printf(out, "\nOnly in the config file:\n%s", help.keys.data);
    if (help.variables.length > 0) {
        buffer_printf(out, "\nEnvironment (a flag beats a variable%s):\n  ",
                      has_file(command) ? ", which beats the config file" : "");
        put_folded(out, help.variables.data, 2);
    }
    if (command->examples)
        buffer_puts(out, "\nExamples:\n");
    for (const char *line = command->examples; !text_is_empty(line);) {
        int length = (int)strcspn(line, "\n");
        buffer_printf(out, "%s%.*s\n", *line == ' ' || length == 0 ? "" : "  ", length, line);
        line += length + (line[length] != '\0');
    }
    buffer_done(&help.flags);
    buffer_done(&help.keys);
    buffer_done(&help.variables);
}
