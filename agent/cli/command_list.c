#include "agent/cli/command_list.h"

#include "core/base/text.h"

const struct command *const command_list[] = {
    &command_run,  &command_watch, &command_dump,   &command_top,  &command_history,
    &command_runs, &command_usage, &command_report, &command_diff, &command_size,
    &command_fit,  &command_flush, &command_check,  NULL,
};

const struct command *command_find(const char *name) {
    for (const struct command *const *command = command_list; *command; command++)
        if (text_equal(name, (*command)->name))
            return *command;
    return NULL;
}

const struct config_command program_syntax = {
    .usage = "proctally COMMAND [OPTIONS]",
    .summary = "Count the CPU, memory, pauses and I/O of whole process trees.",
    .examples = "proctally run --job etl -- python3 etl.py\n"
                "proctally dump --job etl\n",
};
