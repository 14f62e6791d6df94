/* Every command, for the program and for what generates its manual. */
#pragma once

#include "agent/cli/commands.h"

/* In the order that help shows them. Ends with NULL. */
extern const struct command *const command_list[];

/* NULL if no command has this name. */
const struct command *command_find(const char *name);

/* What `proctally --help` says besides the commands. */
extern const struct config_command program_syntax;
