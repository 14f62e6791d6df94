/* The values of the agent's options, once they have been read. */
#pragma once

#include "agent/engine/outputs.h"
#include "agent/engine/rule.h"
#include "collectors/collector.h"

enum preset {
    PRESET_NONE,
    PRESET_SPARK,
    PRESET_SLURM,
    PRESET_YARN,
};

/* What a worker is called and what it asked for. In an entry of `workers:`, the names are templates. */
struct worker_settings {
    char *job, *run_id, *name;
    struct text_map labels;
    char *request;
    enum preset preset;                      /* the one that made this entry */
    void *collector_options[COLLECTORS_MAX]; /* by position in the registry */
};

struct worker_entry {
    struct worker_settings settings;
    struct selector selector; /* when empty, the entry adds its settings to the worker of its name */
};

struct agent_options {
    char *config;
    struct worker_settings settings;
    int64_t interval_ns, report_interval_ns;
    struct output_options output;
    bool bpf;
    bool collectors[COLLECTORS_MAX];
    struct config_records workers; /* of struct worker_entry */

    bool exact, quiet; /* for `run` */
    int64_t linger_ns;
    struct selector selector; /* for `watch` */
    struct text_list presets;

    const struct config_field *fields;
};
