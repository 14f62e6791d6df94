/* A process cannot tell whether a signal was sent to it alone or to its whole process group. So `run` keeps a
 * witness in its group, which reports each signal that it gets: such a signal has reached the command too.
 *
 * The witness is a program of its own, with another name, file and command line. Were it a fork, then `pkill
 * proctally` would signal both it and `run`, and the command would never get the signal.
 *
 * It also continues a stopped `run` when someone has continued the command alone. A witness that is missing,
 * dead or stuck reports nothing, so the worst outcome is a signal that arrives twice. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "agent/run/witness/protocol.h"

struct witness {
    pid_t pid;     /* 0 if there is none to reap */
    int socket_fd; /* -1 if there is none to ask */
    int death_fd;  /* a pipe whose end sends us SIGCONT, so that we cannot stay stopped if the witness dies */
};

typedef void witness_visitor(const struct witness_report *report, void *context);

/* The caller has every signal blocked, and descriptors 0 to 2 open. */
void witness_start(struct witness *ret, pid_t command);

static inline bool witness_is_connected(const struct witness *witness) {
    return witness->socket_fd >= 0;
}

/* Visits the reports that have arrived. */
void witness_read(struct witness *witness, witness_visitor *visit, void *context);

/* Visits the reports of all signals that the witness had got before this call. */
void witness_flush(struct witness *witness, witness_visitor *visit, void *context);

/* Returns false if there is no witness to take the request. */
bool witness_ask(struct witness *witness, enum witness_request request);

/* Whether this is the witness's own SIGCONT. */
bool witness_has_sent(const struct witness *witness, const siginfo_t *info);

/* Closes this process's descriptors. */
void witness_disconnect(struct witness *witness);

/* Kills the witness. Call witness_reap once it has ended. */
void witness_end(struct witness *witness);
void witness_reap(struct witness *witness);
