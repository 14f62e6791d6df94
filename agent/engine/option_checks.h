/* What is refused in the agent's options, with the cause and the remedy. */
#pragma once

#include "agent/engine/option_values.h"

/* For the `check` of a config_field. */
int option_check_length(const void *member, struct error *error);
int option_check_name(const void *member, struct error *error);
int option_check_job(const void *member, struct error *error);
int option_check_labels(const void *member, struct error *error);
int option_check_request(const void *member, struct error *error);
int option_check_pattern(const void *member, struct error *error);
int option_check_entry(const void *member, struct error *error);

/* For what shows only when the options are taken together. */
int option_check_whole(const struct agent_options *options, struct error *error);
