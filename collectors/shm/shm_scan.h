/* Lists the shared files in every directory, and assigns each to a worker. Only the sampling thread calls
 * this. */
#pragma once

#include "collectors/series_source.h"
#include "collectors/shm/shm_content.h"
#include "collectors/shm/shm_owner.h"

/* The files that have been assigned to one worker. */
struct shm_worker {
    struct shm_file *files;
    uint64_t opened_ns; /* CLOCK_BOOTTIME */
};

struct shm_file {
    struct shm_id id;
    struct shm_path *directory;
    struct shm_lineage lineage;
    uid_t user;
    bool vanished;   /* the file has gone */
    bool newer;      /* it has a newer format, so we never remove it */
    int64_t dead_ns; /* when its process was first known to have left it; 0 until then */

    struct shm_worker *worker;    /* NULL while it is assigned to none */
    bool predates;                /* its next reading is a baseline */
    struct shm_file *prev, *next; /* among the worker's */

    /* What the collector has read for that worker. shm_scan_release clears it. */
    struct shm_use {
        struct shm_content content;
        size_t helps_sent;
        bool seen, gave_heap;
        enum series_source source; /* which source counts, if the file has standby series */
        char *fault;
    } use;

    unsigned listing; /* the number of the last listing that had it */
    bool names_owner; /* it names one of our processes, so our lock may be what keeps it */
    UT_hash_handle in_directory, by_key;
    struct shm_file *same_key, *same_key_before;
};

/* Under `run`: ignores older files, and gives the worker each one that carries `secret` as a mark. */
void shm_scan_launch(struct shm_worker *worker, uint64_t since_ns, uint64_t secret);

/* Lists the directories that have changed and assigns their files. Returns whether any worker got one since
 * the last call. */
bool shm_scan_refresh(void);
void shm_scan_refresh_directory(struct shm_path *directory);

/* Gives a new process's files to its worker. */
void shm_scan_new_owner(const struct shm_owner *owner);

/* The process that writes the file, if it is or lately was in a worker's tree. */
struct shm_owner *shm_scan_writer(const struct shm_file *file);

/* Makes sure that a live file will be left in place when its process exits. */
void shm_scan_keep(const struct shm_file *file);

/* Removes the file of an ended process, unless another agent may have yet to read it. */
void shm_scan_discard(struct shm_file *file);

/* Takes the file from its worker. It may be freed. */
void shm_scan_release(struct shm_file *file);
