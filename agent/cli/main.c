#include <stdio.h>
#include <stdlib.h>

#include "agent/cli/commands.h"
#include "core/base/log.h"
#include "core/base/text.h"

#pragma weak command_run
#pragma weak command_watch
#pragma weak command_dump
#pragma weak command_top
#pragma weak command_report
#pragma weak command_diff
#pragma weak command_size
#pragma weak command_fit
#pragma weak command_flush
#pragma weak command_check

static const struct command *const commands[] = {
    &command_run,  &command_watch, &command_dump, &command_top,   &command_report,
    &command_diff, &command_size,  &command_fit,  &command_flush, &command_check,
};

static void print_help(FILE *stream) {
    fputs("Usage: proctally COMMAND [OPTIONS]\n\n"
          "Count the CPU, memory, pauses and I/O of whole process trees.\n\nCommands:\n",
          stream);
    FOREACH (command, commands, ELEMENTSOF(commands))
        if (*command)
            fprintf(stream, "  %-8s%s\n", (*command)->name, (*command)->syntax->summary);
    fputs("\nExamples:\n"
          "  proctally run --job etl -- python3 etl.py\n"
          "  proctally dump --job etl\n\n"
          "`proctally COMMAND --help` lists a command's options; --version prints the version.\n",
          stream);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--version")) {
        puts("proctally " PROCTALLY_VERSION);
        return EXIT_SUCCESS;
    }
    FOREACH (command, commands, ELEMENTSOF(commands))
        if (*command && text_equal(argv[1], (*command)->name))
            return (*command)->run(argc - 1, argv + 1);
    log_error("unknown command \"%s\"; `proctally --help` lists the commands", argv[1]);
    return EXIT_USAGE;
}
