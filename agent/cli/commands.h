/* The commands of the proctally program. Each is defined in the file of its name. */
#pragma once

#include "core/config/config.h"

#define EXIT_USAGE 2

struct command {
    const char *name;
    const struct config_command *syntax;

    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command command_run, command_watch, command_dump, command_top, command_history,
    command_runs, command_usage, command_report, command_diff, command_size, command_fit, command_flush,
    command_check;
