/* What `run` and its signal witness say to each other. The witness's stdin is a SOCK_SEQPACKET socket to
 * `run`, and its one argument is the command's PID. */
#pragma once

#include <stdint.h>

#define WITNESS_PROGRAM "signal-witness"

/* `run` sends one byte. Each request ends a WITNESS_WATCH before it. */
enum witness_request {
    WITNESS_FLUSH = 'f', /* report every pending signal, and then one whose number is 0 */
    WITNESS_WATCH = 'w', /* `run` is about to stop; continue it when the command is no longer stopped */
    WITNESS_REST = 'r',
};

/* The witness sends one for each signal that it gets. The fields are those of siginfo_t. */
struct witness_report {
    int32_t number, code, sender;
};
