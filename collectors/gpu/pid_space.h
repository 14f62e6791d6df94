#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Does a PID from the driver name a process in the agent's PID namespace? On the host it always does. In a
 * container, some drivers translate their PIDs and others do not, so the process must exist and have one of
 * the driver's devices open. */
bool gpu_pid_is_local(pid_t pid);
