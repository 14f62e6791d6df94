/* Copies stdin to stdout, and replaces each line "@DIRECTIVE TOPIC". A topic is a program or a command. */
#include <stdio.h>

#include "agent/cli/command_list.h"
#include "core/base/cleanup.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "packaging/generator/generator.h"
#include "sink/options.h"

static const struct directive {
    const char *name;
    void (*write)(const struct topic *topic);
} directives[] = {
    {"@man-head", write_man_head},           {"@man-commands", write_man_commands},
    {"@man-options", write_man_options},     {"@man-keys", write_man_keys},
    {"@man-examples", write_man_examples},   {"@bash-commands", write_bash_commands},
    {"@bash-options", write_bash_options},   {"@zsh-commands", write_zsh_commands},
    {"@zsh-options", write_zsh_options},     {"@key-table", write_key_table},
    {"@flag-tables", write_flag_tables},     {"@agent-series", write_agent_series},
    {"@worker-series", write_worker_series}, {"@sink-series", write_sink_series},
};

static struct topic find_topic(const char *name) {
    if (text_equal(name, "proctally"))
        return (struct topic){name, NULL, &program_syntax};
    if (text_equal(name, "proctally-sink"))
        return (struct topic){name, NULL, &sink_syntax};
    const struct command *found = command_find(name);
    return (struct topic){"proctally", name, found ? found->syntax : NULL};
}

static bool expand(char *line) {
    const char *name = strsep(&line, " \n");
    struct topic topic = find_topic(strsep(&line, "\n"));
    FOREACH (directive, directives, ELEMENTSOF(directives)) {
        if (topic.syntax && text_equal(name, directive->name)) {
            directive->write(&topic);
            return true;
        }
    }
    return false;
}

int main(void) {
    CLEANUP_FREE char *line = NULL;
    size_t size = 0;
    for (unsigned number = 1; getline(&line, &size, stdin) >= 0; number++) {
        if (line[0] != '@') {
            fputs(line, stdout);
        } else if (!expand(line)) {
            log_error("line %u: unknown directive or topic", number);
            return EXIT_FAILURE;
        }
    }
    return fflush(stdout) != 0 || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
