/* How a process ended. */
#pragma once

struct report_exit {
    enum {
        EXIT_UNKNOWN,
        EXIT_CODE,
        EXIT_SIGNAL,
    } kind;
    int number;
};
