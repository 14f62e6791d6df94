/* Fills in the templates of the man pages, completions and references from the programs' own tables. It runs
 * during the build and is not installed. Each write_ function is a directive, and prints to stdout. */
#pragma once

#include "core/config/config.h"

/* A program, or one of its commands. */
struct topic {
    const char *program;
    const char *command; /* NULL for the program itself */
    const struct config_command *syntax;
};

/* A field's default as a user would write it, or NULL. */
const char *describe_default(const struct config_field *field);

/* For the caller to free: a field's help as a sentence; a summary without its full stop; and an option's
 * flag, which for a switch that is on by default is the one that clears it. */
char *describe_meaning(const struct config_field *field);
char *describe_title(const char *summary);
char *describe_flag(const struct config_option *option);

void write_man_head(const struct topic *topic);
void write_man_commands(const struct topic *topic);
void write_man_options(const struct topic *topic);
void write_man_keys(const struct topic *topic);
void write_man_examples(const struct topic *topic);

void write_bash_commands(const struct topic *topic);
void write_bash_options(const struct topic *topic);
void write_zsh_commands(const struct topic *topic);
void write_zsh_options(const struct topic *topic);

void write_key_table(const struct topic *topic);
void write_flag_tables(const struct topic *topic);

void write_agent_series(const struct topic *topic);
void write_worker_series(const struct topic *topic);
void write_sink_series(const struct topic *topic);

/* Prints one cell of a Markdown table, and the bar before it. NULL leaves it empty. */
void put_cell(const char *text);
void put_code_cell(const char *text);
