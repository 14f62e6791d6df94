#include <stdio.h>
#include <stdlib.h>

#include "agent/cli/command_list.h"
#include "core/base/log.h"
#include "core/base/spelling.h"
#include "core/base/text.h"

static void print_help(FILE *stream) {
    fprintf(stream, "Usage: %s\n\n%s\n\nCommands:\n", program_syntax.usage, program_syntax.summary);
    for (const struct command *const *command = command_list; *command; command++) {
        const char *summary = (*command)->syntax->summary;
        fprintf(stream, "  %-9s%s%s\n", (*command)->name, summary, text_ends_with(summary, ".") ? "" : ".");
    }
    fputs("\nExamples:\n", stream);
    for (const char *line = program_syntax.examples, *end; (end = strchr(line, '\n')); line = end + 1)
        fprintf(stream, "  %.*s\n", (int)(end - line), line);
    fputs("\n`proctally COMMAND --help` lists a command's options; --version prints the version.\n", stream);
}

static int refuse(const char *word) {
    struct spelling spelling = {.typed = word};
    for (const struct command *const *command = command_list; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    if (word[0] == '-')
        log_error("the command comes first, before \"%s\"; `proctally --help` lists the commands", word);
    else if (spelling.nearest)
        log_error("unknown command \"%s\"; did you mean \"%s\"?", word, spelling.nearest);
    else
        log_error("unknown command \"%s\"; `proctally --help` lists the commands", word);
    return EXIT_USAGE;
}

static bool asks_for_help(const char *word) {
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    bool help = asks_for_help(argv[1]);
    if (help && (argc == 2 || asks_for_help(argv[2]))) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    char *name = argv[help ? 2 : 1];
    const struct command *command = command_find(name);
    if (text_equal(command ? argv[2] : name, "--version"))
        return puts("proctally " PROCTALLY_VERSION) < 0;
    if (!command)
        return refuse(name);
    return help ? command->run(2, (char *[]){name, "--help", NULL}) : command->run(argc - 1, argv + 1);
}
