#pragma once

#include <sys/types.h>

#include "core/base/error.h"

/* Opens the counter file that a process has mapped, whatever its namespaces, and returns the descriptor.
 * -ENOEXEC means that it is no JVM, and -ESRCH that it has gone; any other failure is described in `error`.
 * `thread` is that of a struct process. It reads the process's memory map, so it may block. */
int jvm_open_counters(pid_t thread, struct error *error);
