/* The rules that --preset stands for. */
#pragma once

#include "agent/engine/option_values.h"

/* A preset's rule has matched the process. Returns false if it is not that scheduler's all the same: other
 * tools than YARN set CONTAINER_ID. */
bool presets_accept(enum preset preset, const struct process_info *info);

/* Returns "preset yarn: containers" for the caller to free, or NULL if the rule is no preset's. */
char *presets_describe(enum preset preset, const struct selector *selector);

/* The `check` of the option. */
int presets_check(const void *member, struct error *error);

/* Adds an entry under `workers` for each rule of each preset, after the config's own. */
void presets_add_entries(struct agent_options *options);
