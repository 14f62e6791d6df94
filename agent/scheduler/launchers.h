/* The programs that start a job's ranks: torchrun, and the launchers of MPI. */
#pragma once

#include "agent/scheduler/environment.h"

/* Starts as {0}. */
struct rank {
    const char *rank;      /* points into the environment */
    const char *launcher;  /* "torchrun" or "mpi"; NULL for a RANK that anything may have set */
    char *launch_id;       /* the same for all the ranks of one launch; NULL if they share nothing unique */
    int64_t ranks_on_host; /* 0 if it is not known */
    bool by_mpirun;        /* as opposed to srun, which speaks to MPI with some of the same variables */
};

void rank_done(struct rank *rank);

/* Returns false, and leaves `ret` alone, if the process is no rank. */
bool launchers_find(const struct environment *environment, struct rank *ret);
