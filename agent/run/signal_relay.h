/* Decides, for each signal that `run` gets, whether it was sent to `run` alone or to the command as well.
 *
 * A signal that the witness got too, from the same sender, was not for `run` alone. For a signal to a process
 * group this is certain: we wait for the kernel to finish sending it, and then have the witness report all
 * that it got. systemd and Slurm instead signal each process in turn, so the two copies may also be a few
 * milliseconds apart. When in doubt, the signal is passed on. */
#pragma once

#include "agent/run/job_control.h"

struct signal_relay {
    struct job *job;
    int signal_fd;

    /* Our own signals that have not been passed on or dropped yet, in the order of their arrival. */
    struct {
        struct received_signal {
            siginfo_t info;
            bool to_group;
        } * items;
        size_t count, capacity;
    } received;

    /* The witness's signals, one entry for all that are alike. */
    struct {
        struct witnessed_signal {
            struct witness_report report;
            size_t unmatched;
            int64_t expires_ns;
        } * items;
        size_t count, capacity;
    } witnessed;
};

/* The caller has every signal blocked. */
void signal_relay_init(struct signal_relay *ret, struct job *job);
void signal_relay_done(struct signal_relay *relay);

/* Waits for a signal, SIGCHLD included, or for the deadline, and gives what came to job_signal. Returns false
 * if some signal is left for the next call. */
bool signal_relay_step(struct signal_relay *relay, int64_t deadline_ns);
