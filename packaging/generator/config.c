/* The tables of docs/config.md. */
#include <stdio.h>

#include "agent/cli/command_list.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "packaging/generator/generator.h"

static void finish_row(const struct config_option *option) {
    CLEANUP_FREE char *meaning = describe_meaning(option->field);
    put_code_cell(option->value ?: option->field->type == CONFIG_BOOL ? "true|false" : NULL);
    put_code_cell(describe_default(option->field));
    put_cell(meaning);
    puts("|");
}

static void note_flag(const struct config_option *option, void *flags) {
    if (option->key && option->flag)
        text_map_set(flags, option->key, option->flag);
}

static struct text_map flags_by_key(const struct config_command *syntax) {
    struct text_map flags = {0};
    config_walk(syntax, note_flag, &flags);
    return flags;
}

/* One file serves two commands, and some of its keys are flags of only one. */
struct sharers {
    struct text_map run, watch;
};

static void put_key_row(const struct config_option *option, void *context) {
    if (!option->key)
        return;
    const struct sharers *sharers = context;
    const char *run = text_map_get(&sharers->run, option->key);
    const char *watch = text_map_get(&sharers->watch, option->key);
    CLEANUP_FREE char *alone =
        !run != !watch ? xasprintf("%s %s", run ? "run" : "watch", run ?: watch) : NULL;
    put_code_cell(option->key);
    put_code_cell(alone ?: option->flag);
    finish_row(option);
}

void write_key_table(const struct topic *topic) {
    struct sharers sharers = {0};
    if (topic->command)
        sharers = (struct sharers){flags_by_key(command_run.syntax), flags_by_key(command_watch.syntax)};
    puts("| Key | Flag | Value | Default | Meaning |\n|---|---|---|---|---|");
    config_walk(topic->syntax, put_key_row, &sharers);
    text_map_done(&sharers.run);
    text_map_done(&sharers.watch);
}

static void put_flag_row(const struct config_option *option, UNUSED void *context) {
    put_code_cell(option->flag);
    put_code_cell(option->variable);
    finish_row(option);
}

/* For each command that reads no config file. */
void write_flag_tables(UNUSED const struct topic *topic) {
    for (const struct command *const *command = command_list; *command; command++) {
        CLEANUP(text_map_done) struct text_map keys = flags_by_key((*command)->syntax);
        if (keys.count > 0)
            continue;
        printf("\n## %s\n\n`%s`\n\n", (*command)->name, (*command)->syntax->usage);
        puts("| Flag | Variable | Value | Default | Meaning |\n|---|---|---|---|---|");
        config_walk((*command)->syntax, put_flag_row, NULL);
    }
}
