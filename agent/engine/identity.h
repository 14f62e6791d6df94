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
    pid_t pid;                              /* the process that `info` is of; 0 under `run` */
    const char *application_id;             /* of a Spark driver, if it had to be looked for */
};

/* What comes with an attempt's names, but is no part of its report. Starts as {0}. */
struct identity {
    bool named;    /* the worker's name is no default */
    char *request; /* the spec of what the scheduler gave it; NULL if that is not known */
    char *share;   /* see struct placement */
};

void identity_done(struct identity *identity);

/* Returns a report that holds the names and labels of a new attempt, and nothing else yet. */
struct report *identity_new(const struct identity_sources *sources, struct identity *ret);

/* Sets only the request and the share, for an attempt that has its names already. */
void identity_read_request(const struct identity_sources *sources, struct identity *ret);

/* Replaces the report's labels. Without info, a label that is filled in from it keeps its value. */
void identity_set_labels(const struct identity_sources *sources, struct report *report);

/* The scheduler's variables in the agent's own environment, as text for the caller to free. */
char *identity_describe_task(void);
