/* HotSpot's attach protocol, as far as it takes to load the probe. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"

struct jvm_target {
    pid_t pid, thread; /* as in a struct process */
    uint64_t start_ticks;
    bool skip_past;
};

/* Returns 0 once the JVM has the probe, whoever loaded it. -ENOEXEC means that the process is no JVM, and
 * -ESRCH that it has gone. Other failures are described in `error`, and -EAGAIN is worth another try. It may
 * block for many seconds. */
int jvm_attach(const struct jvm_target *target, const char *probe_path, struct error *error);
