/* Reads the agent's options. One config file serves `run`, `watch` and `check`. */
#pragma once

#include "agent/engine/option_values.h"

enum agent_mode {
    AGENT_RUN,
    AGENT_WATCH,
    AGENT_MODES,
};

/* The other mode's options are in the table too, but only as keys of the file. */
const struct config_field *agent_fields(enum agent_mode mode);

/* As config_load. `ret` starts as {0}; call agent_options_done whatever this returned. */
int agent_options_load(const struct config_command *syntax, int argc, char *const *argv,
                       struct agent_options *ret, struct text_list *operands, struct error *error);
void agent_options_done(struct agent_options *options);

/* What the collectors that are on want: enum collector_needs; and the kernel tracer. */
unsigned agent_options_needs(const struct agent_options *options);
bool agent_options_want_tracer(const struct agent_options *options);

/* Why the options rule out the kernel tracer, or NULL if they do not. */
const char *agent_options_refuse_tracer(const struct agent_options *options);

/* The settings of the entry that has this name and no selector, or NULL. */
const struct worker_settings *agent_options_find_worker(const struct agent_options *options,
                                                        const char *name);
