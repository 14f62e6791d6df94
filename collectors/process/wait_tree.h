/* What a whole tree is doing at one moment.
 *
 * Every thread of a small tree is followed. Of a larger one, only the processes that ran last are, and their
 * threads are read in turn under a budget, so that the cost does not grow with the tree. */
#pragma once

#include "collectors/process/wait_threads.h"

#define WAIT_TREE_PROCESSES_MAX 32
#define WAIT_TREE_SMALL_THREADS_MAX 128

/* Starts as {0}. */
struct wait_tree {
    struct followed_process *items;
    size_t count, capacity;
    struct demand demand; /* only a small tree adds to it */
    unsigned looks;
    unsigned cursor, next_member; /* whose turn it is among these, and in the snapshot */
    pid_t decider;
    bool large;

    /* While it is large. */
    enum wait_kind surveyed; /* the highest that the tracker's states show */
    int64_t budget_ns;       /* what it may spend on reads */
    int64_t cpu_ns;          /* its CPU time when that was set */
    int64_t next_quiet_look_ns;
};

struct sighting {
    enum wait_kind kind;
    unsigned runnable_threads, runnable_processes;
    unsigned reads;
    bool moved;  /* a process has run since the look before */
    bool unsure; /* look again, even if none has */
};

void wait_tree_done(struct wait_tree *tree);
void wait_tree_forget(struct wait_tree *tree, const struct process *process);

/* Looks at the processes of a snapshot. */
struct sighting wait_tree_sample(struct wait_tree *tree, const struct snapshot *snapshot);

/* Looks at a small tree between two samples, and follows it to children that are new since the last one. */
struct sighting wait_tree_glance(struct wait_tree *tree);
