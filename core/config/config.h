/* Flags, environment variables, YAML keys, defaults and help, all from one table of fields. */
#pragma once

#include "core/base/buffer.h"
#include "core/config/schema.h"

struct config_command {
    const char *usage;    /* "proctally dump [SOURCE] [OPTIONS]" */
    const char *summary;  /* one line */
    const char *examples; /* lines, printed at the end of the help */
    const struct config_field *fields;
    const char *environment_prefix; /* "PROCTALLY_"; NULL to read no variables */
    bool options_first;             /* options end at the first operand, as for `env` */
};

#define CONFIG_HELP_SHOWN 1

/* Fills `target`, which starts zeroed: defaults, then the file, the environment and the flags, each
 * beating those before it: a list whole, a map key by key. An empty variable and a YAML null set nothing. A
 * variable holds one item of a list, or a map as K=V,K=V. argv[0] is skipped, and argv is not changed, so a
 * reload can call this again. Operands are added to `operands`; if that is NULL, one is an error. Returns 0,
 * a negative errno, or CONFIG_HELP_SHOWN after answering --help on stdout. Call config_done whatever it
 * returned. */
int config_load(const struct config_command *command, int argc, char *const *argv, void *target,
                struct text_list *operands, struct error *error);

/* Frees what config_load put in `target`. */
void config_done(const struct config_field *fields, void *target);

/* One field under the names that users know it by. A name is NULL where the field cannot be set that way. */
struct config_option {
    const struct config_field *field;
    const char *flag;     /* "--report-interval" */
    const char *value;    /* what follows the flag: "URL", "table|json"; NULL for a switch or a group */
    const char *variable; /* "PROCTALLY_REPORT_INTERVAL" */
    const char *key;      /* "report_interval", "collectors.jvm", "workers[].match" */
    unsigned depth;       /* how many sections and records enclose it */
};

/* Visits every field in the table's order, a section or records before the fields within. For help, manuals
 * and completions. An option is valid only during its visit. */
void config_walk(const struct config_command *command,
                 void (*visit)(const struct config_option *option, void *context), void *context);

/* Appends what --help prints. */
void config_help(const struct config_command *command, struct buffer *out);
