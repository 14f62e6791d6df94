/* The table of fields in which a program describes its options. */
#pragma once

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

    char letter; /* for a switch that has a short form too: 'q' for -q */
};
