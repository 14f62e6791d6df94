/* Sections of man pages, in roff. */
#include <stdio.h>

#include "agent/cli/command_list.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "packaging/generator/generator.h"

/* Escapes what roff would take for markup or print as typography, so that examples can be pasted. */
static void put_roff(const char *text) {
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
    };
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (escapes[(uint8_t)*at])
            fputs(escapes[(uint8_t)*at], stdout);
        else
            putchar(*at);
    }
}

static void put_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    put_roff(text);
    fputs(after, stdout);
}

void write_man_head(const struct topic *topic) {
    CLEANUP_FREE char *title = describe_title(topic->syntax->summary);
    CLEANUP_FREE char *name =
        topic->command ? xasprintf("%s-%s", topic->program, topic->command) : xstrdup(topic->program);
    put_between(".TH ", name, " 1 \"\" \"proctally " PROCTALLY_VERSION "\"\n.nh\n.ad l\n");
    put_between(".SH NAME\n", name, " \\- ");
    put_between("", title, "\n");
    put_between(".SH SYNOPSIS\n", topic->syntax->usage, "\n");
}

void write_man_commands(UNUSED const struct topic *topic) {
    puts(".SH COMMANDS");
    for (const struct command *const *command = command_list; *command; command++) {
        CLEANUP_FREE char *title = describe_title((*command)->syntax->summary);
        put_between(".TP\n.BR proctally\\-", (*command)->name, " (1)\n");
        put_between("", title, ".\n");
    }
}

static void put_entry(const char *term, const struct config_option *option) {
    CLEANUP_FREE char *meaning = describe_meaning(option->field);
    put_between(".TP\n\\fB", term, "\\fR");
    if (option->value)
        put_between(" \\fI", option->value, "\\fR");
    put_between("\n", meaning, "\n");
    if (describe_default(option->field))
        put_between("Default: ", describe_default(option->field), ".\n");
}

static void put_flag(const struct config_option *option, UNUSED void *context) {
    if (!option->flag)
        return;
    CLEANUP_FREE char *flag = describe_flag(option);
    CLEANUP_FREE char *both = xasprintf("%s, %s", option->flag, flag);
    CLEANUP_FREE char *with_letter = xasprintf("-%c, %s", option->field->letter, flag);
    put_entry(option->field->letter ? with_letter : text_equal(flag, option->flag) ? flag : both, option);
    if (option->variable)
        put_between(".br\nVariable: ", option->variable, "\n");
}

void write_man_options(const struct topic *topic) {
    puts(".SH OPTIONS");
    config_walk(topic->syntax, put_flag, NULL);
    puts(".TP\n.BR \\-h \", \" \\-\\-help\nPrint the options and examples.\n"
         ".TP\n.B \\-\\-version\nPrint the version.");
}

static void put_key(const struct config_option *option, UNUSED void *context) {
    if (option->key)
        put_entry(option->key, option);
}

void write_man_keys(const struct topic *topic) {
    puts(".SH KEYS");
    config_walk(topic->syntax, put_key, NULL);
}

void write_man_examples(const struct topic *topic) {
    const char *examples = topic->syntax->examples;
    put_between(".SH EXAMPLES\n.EX\n", examples, text_ends_with(examples, "\n") ? ".EE\n" : "\n.EE\n");
}
