/* Reads what selectors and names need of a process, away from the sampling thread: a command line lives in
 * the process's own memory, and reading that can block for ever. */
#pragma once

#include <sys/types.h>

#include "agent/engine/rule.h"

enum inquiry_parts {
    INQUIRE_USER = 1 << 0,
    INQUIRE_ENVIRONMENT = 1 << 1,
};

struct process_info;

struct process_info *process_info_start(pid_t pid, unsigned parts);

/* NULL if there is no answer by the deadline. What could not be read is empty. The inquiry owns it. */
const struct evidence *process_info_wait(struct process_info *inquiry, int64_t deadline_ns);

/* Accepts NULL. */
void process_info_free(struct process_info *inquiry);
