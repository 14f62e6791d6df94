/* Signal handling for a process that has one thread and keeps every signal blocked. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes a pending signal and returns its number, or returns -1 at the deadline. */
int signals_next(int64_t deadline_ns, siginfo_t *ret);

/* Takes this signal, if it is pending. */
void signals_discard(int number);

/* Takes a signal's default action. After a stop, returns once the process has been continued. */
void signals_obey(int number);

/* If the kernel is part way through signalling a process group, waits until every member has the signal. */
void signals_await_broadcasts(void);

/* The stops of job control. Unlike SIGSTOP, they can be caught. */
static inline bool signal_is_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}
