#include "kernel/perf/perf_failure.h"

#include <errno.h>

struct perf_failure perf_failure_of(int code) {
    switch (-code) {
    case EACCES:
    case EPERM:
        return (struct perf_failure){"perf is not allowed", "set kernel.perf_event_paranoid to 2 or less"};
    case ENOMEM:
        return (struct perf_failure){"perf got no memory", "raise ulimit -l, or free some memory"};
    case EMFILE:
        return (struct perf_failure){"the agent has no file descriptor left for perf", "raise ulimit -n"};
    case ENFILE:
        return (struct perf_failure){"the host has no file descriptor left for perf", "raise fs.file-max"};
    case ENOSPC:
        return (struct perf_failure){"the agent has used all its perf counters", "use fewer threads"};
    default:
        return (struct perf_failure){"perf does not work here", "see what proctally check says of it"};
    }
}
