/* The tables within the bash and zsh completions. */
#include <stdio.h>

#include "agent/cli/command_list.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "packaging/generator/generator.h"

/* How a shell completes a flag's value. */
struct offer {
    const char *bash, *zsh;
};

static const struct offer files = {"-f", "_files"}, folders = {"-d", "_files -/"}, nothing = {"-", " "};

/* The words of a placeholder such as "table|json", parted by spaces; NULL if it names no choices. */
static char *list_choices(const char *value) {
    if (!strchr(value, '|') || value[strspn(value, "abcdefghijklmnopqrstuvwxyz_-,|")])
        return NULL;
    char *words = xstrdup(value);
    for (char *mark = words; (mark = strpbrk(mark, ",|"));)
        *mark = ' ';
    return words;
}

static const struct offer *find_offer(const char *value) {
    if (text_equal(value, "FILE"))
        return &files;
    return text_equal(value, "DIR") || text_equal(value, "PATH") ? &folders : &nothing;
}

/* An entry of the table that packaging/completions/common.bash describes. */
static void put_bash_flag(const struct config_option *option, UNUSED void *context) {
    if (!option->flag)
        return;
    CLEANUP_FREE char *flag = describe_flag(option);
    CLEANUP_FREE char *choices = option->value ? list_choices(option->value) : NULL;
    const char *offer = option->value ? find_offer(option->value)->bash : "";
    printf("        flags[%s]='%s'\n", flag, choices ?: offer);
}

void write_bash_options(const struct topic *topic) {
    config_walk(topic->syntax, put_bash_flag, NULL);
}

/* For text between single quotes that _arguments or _describe then splits. */
static void put_zsh_text(const char *text) {
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\$`", *text) ? "\\" : "", *text);
    }
}

static void put_zsh_flag(const struct config_option *option, UNUSED void *context) {
    if (!option->flag)
        return;
    CLEANUP_FREE char *flag = describe_flag(option), *help = describe_title(option->field->help);
    bool repeats = option->field->type == CONFIG_LIST || option->field->type == CONFIG_MAP;
    printf("        flags+=('%s%s%s[%s", repeats ? "*" : "", flag, option->value ? "=" : "",
           text_equal(flag, option->flag) ? "" : "Do not\\: ");
    put_zsh_text(help);
    putchar(']');
    if (option->value) {
        CLEANUP_FREE char *choices = list_choices(option->value);
        putchar(':');
        put_zsh_text(option->value);
        if (choices)
            printf(":(%s)", choices);
        else
            printf(":%s", find_offer(option->value)->zsh);
    }
    puts("')");
}

void write_zsh_options(const struct topic *topic) {
    config_walk(topic->syntax, put_zsh_flag, NULL);
}

/* The arms of a `case` on the command. Each sets `flags`, and `operand` if the command takes any. */
static void put_arms(void (*write_options)(const struct topic *topic)) {
    for (const struct command *const *command = command_list; *command; command++) {
        const struct config_command *syntax = (*command)->syntax;
        printf("    %s)\n", (*command)->name);
        if (syntax->options_first || strstr(syntax->usage, "SOURCE"))
            printf("        operand='%s'\n", syntax->options_first ? "command" : "file");
        write_options(&(struct topic){.syntax = syntax});
        puts("        ;;");
    }
    puts("    *)");
}

void write_bash_commands(UNUSED const struct topic *topic) {
    put_arms(write_bash_options);
    for (const struct command *const *command = command_list; *command; command++)
        printf("        subcommands+=(%s)\n", (*command)->name);
}

void write_zsh_commands(UNUSED const struct topic *topic) {
    put_arms(write_zsh_options);
    for (const struct command *const *command = command_list; *command; command++) {
        CLEANUP_FREE char *title = describe_title((*command)->syntax->summary);
        printf("        subcommands+=('%s:", (*command)->name);
        put_zsh_text(title);
        puts("')");
    }
}
