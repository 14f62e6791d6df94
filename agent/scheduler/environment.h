/* What a scheduler leaves around a process: its variables, and a daemon among its ancestors. */
#pragma once

#include "agent/tree/process_info.h"

struct environment {
    const struct process_info *info; /* NULL for the agent's own */
    pid_t pid;                       /* 0 if it is not known */
    bool watched;                    /* the caller is `watch`, which must not block on a process */
};

/* NULL if the variable is unset or empty. Accepts a NULL name. */
const char *environment_get(const struct environment *environment, const char *name);

/* 0 unless the variable is a whole number from 1 to INT32_MAX. */
int64_t environment_count(const struct environment *environment, const char *name);

/* The nearest ancestor that has this name, or 0. The process itself counts. */
pid_t environment_find_ancestor(const struct environment *environment, const char *name);

/* An ancestor's command line, for the caller to free. It is empty if it cannot be read. */
char *environment_command_line(const struct environment *environment, pid_t ancestor);

/* Is the process one that an MPI launcher puts on each host, to start the ranks there? */
bool environment_is_mpi_daemon(const struct environment *environment);

/* Is a scheduler's daemon above the process, with no process called `name` anywhere above it? The process has
 * then inherited the variables of a tree that it is no part of. */
bool environment_was_started_outside(const struct environment *environment, const char *name);

/* The word after `option` in a command line, for the caller to free; NULL if there is none. */
char *command_line_option(const char *line, const char *option);
