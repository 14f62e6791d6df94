/* Flags, environment variables, YAML keys, defaults and help, all from one table of fields. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/map.h"

/* Each type names the C type of the member at the field's offset. */
enum config_type {
    CONFIG_TEXT,     /* char *; NULL when unset */
    CONFIG_BOOL,     /* bool; as a flag it takes no value, and --no-NAME clears it */
    CONFIG_INTEGER,  /* int64_t */
    CONFIG_DURATION, /* int64_t, in nanoseconds */
    CONFIG_SIZE,     /* int64_t, in bytes */
    CONFIG_PERCENT,  /* double, as a fraction */
    CONFIG_CHOICE,   /* int: an index into `choices` */
    CONFIG_LIST,     /* struct text_list; a flag repeats, and YAML takes a sequence or one scalar */
    CONFIG_MAP,      /* struct text_map; a flag repeats as K=V, and YAML takes a mapping */
    CONFIG_INCLUDE,  /* a struct whose `fields` stand at this level. With `size`, a pointer to one. */
    CONFIG_SECTION,  /* a struct whose `fields` are a nested YAML mapping; file only */
    CONFIG_RECORDS,  /* struct config_records: a YAML sequence of mappings of `fields`; file only */
};

struct config_records {
    void *items; /* `count` structs of the field's `size` */
    size_t count;
};

enum config_flags {
    CONFIG_FILE_ONLY = 1 << 0,
    CONFIG_FLAG_ONLY = 1 << 1, /* neither a key nor a variable */
    CONFIG_IS_FILE = 1 << 2,   /* this text field names the YAML file to read */
};

/* A table of these ends with {0}. The key `report_interval` is the flag --report-interval and the
 * variable PROCTALLY_REPORT_INTERVAL. */
struct config_field {
    const char *key;
    enum config_type type;
    size_t offset;
    const char *placeholder; /* for help: "URL" */
    const char *help;
    const char *fallback; /* the default, as a user would write it */
    const char *flag;     /* where it differs from the key: "label" for `labels` */
    unsigned flags;
    int64_t minimum, maximum;   /* for integers, durations and sizes; a maximum of 0 means none */
    const char *const *choices; /* ends with NULL */
    const struct config_field *fields;
    size_t size;

    /* Optional. Judges the member once it is set, or each record once it is read. The message gets the
     * place (file, line and column; flag; or variable) put before it. */
    int (*check)(const void *member, struct error *error);
};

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
