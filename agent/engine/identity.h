/* Gives an attempt its names. */
#pragma once

#include "agent/engine/options.h"

/* The variable in which `run` passes its attempt's id down to the command. */
#define WITHIN_VARIABLE "PROCTALLY_WITHIN"

struct identity_sources {
    const struct worker_settings *defaults; /* the agent's own */
    const struct worker_settings *entry;    /* those of the rule that found the worker; may be NULL */
    const struct rule *rule;                /* fills in templates; NULL under `run` */
    const struct process_info *info;        /* the worker's environment; NULL under `run` */
    const char *command;                    /* its name or path */
};

/* Returns a report that holds the names and labels of a new attempt, and nothing else yet. Sets
 * *ret_named unless the worker's name is a default. */
struct report *identity_new(const struct identity_sources *sources, bool *ret_named);

/* Replaces the report's labels. Without info, a label that is filled in from it keeps its value. */
void identity_set_labels(const struct identity_sources *sources, struct report *report);

/* The scheduler's variables in the agent's own environment, as text for the caller to free. */
char *identity_describe_task(void);
