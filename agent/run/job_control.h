/* A shell waits for `run`, and gives the terminal and its signals to the process group of `run`. This makes
 * `run` stand for the command there.
 *
 * One case needs care. A shell makes the first process of a job the leader of a new group, so a command that
 * asks for a group of its own, as a nested shell does, normally has one already. Under `run` it really moves.
 * Its new group must then get what the shell meant for the job. */
#pragma once

#include "agent/run/witness.h"

struct job {
    pid_t command;
    struct witness *witness;
    bool stop_requested;   /* we got a job-control stop, and no SIGCONT since */
    bool stopped_in_group; /* the command was in our group when it stopped, and we got no SIGCONT since */
    bool had_terminal;     /* the command's own group has had the terminal */
    int64_t next_check_ns;
};

/* Passes on a signal that `run` got, unless the command has it already. `to_group` says that it was sent to
 * our whole process group. */
void job_signal(struct job *job, const siginfo_t *info, bool to_group);

/* If the command is stopped, stops by the same signal, and returns when either has been continued. */
void job_follow_stop(struct job *job);

/* Gives the terminal to the command's own group if a child of the command waits for it, as one of timeout(1)
 * does. The kernel tells us of no grandchild's stop, so this returns when to call again. */
int64_t job_check_terminal(struct job *job);

/* For when the command has ended. */
void job_take_back_terminal(const struct job *job);
