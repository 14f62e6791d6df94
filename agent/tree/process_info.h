/* Reads what selectors and names need of a process, away from the sampling thread: a command line lives in
 * the process's own memory, and reading that can block for ever. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* What is known of a process. */
struct process_info {
    const char *command_line; /* with its arguments parted by blanks */
    size_t command_line_length;
    const char *environment; /* NAME=VALUE strings that each end in a NUL; NULL if it was not read */
    size_t environment_length;
    int64_t user; /* -1 if it was not read */
};

/* NULL if the variable is not set. */
const char *process_info_variable(const struct process_info *info, const char *name);

enum process_info_parts {
    PROCESS_INFO_USER = 1 << 0,
    PROCESS_INFO_ENVIRONMENT = 1 << 1,
};

struct process_info_request;

struct process_info_request *process_info_start(pid_t pid, unsigned parts);

/* NULL if there is no answer by the deadline. What could not be read is empty. The request owns it. */
const struct process_info *process_info_wait(struct process_info_request *request, int64_t deadline_ns);

/* Accepts NULL. */
void process_info_free(struct process_info_request *request);
