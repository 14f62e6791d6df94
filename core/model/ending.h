/* How a process ended. */
#pragma once

#include <sys/wait.h>

struct report_exit {
    enum {
        EXIT_UNKNOWN,
        EXIT_CODE,
        EXIT_SIGNAL,
    } kind;
    int number;
};

/* `status` is as wait gives it. */
static inline struct report_exit report_exit_of(int status) {
    return WIFSIGNALED(status) ? (struct report_exit){EXIT_SIGNAL, WTERMSIG(status)}
                               : (struct report_exit){EXIT_CODE, WEXITSTATUS(status)};
}
