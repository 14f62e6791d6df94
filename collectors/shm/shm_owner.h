/* An owner is a process of a worker, as shared files name it: by its key. The files of the process and of its
 * descendants go to the owner's worker. */
#pragma once

#include <uthash.h>

#include "collectors/shm/shm_path.h"
#include "collectors/snapshot.h"

struct shm_owner {
    struct process *process; /* NULL once it has gone */
    struct shm_worker *worker;
    uint64_t key;
    uint64_t origin_id;  /* of its process */
    uint64_t started_ns; /* CLOCK_BOOTTIME */
    uid_t user;
    bool predates, baselined, gone;
    bool locked; /* the agent has said that it wants this process's files, and its descendants' */
    struct shm_root *root;
    int64_t virtual_bytes; /* when the root was last checked */

    /* Bits for the rows of probes_prepared(): the probes that its program should load, and those seen. */
    unsigned probes_due, probes_seen;
    char name_at_check[16];

    UT_hash_handle by_key;
    struct shm_owner *prev, *next; /* among its worker's live ones, or those that have gone */
};

struct shm_owner *shm_owner_new(struct shm_worker *worker, struct process *process);

/* For the `run` process above the command. It is in no snapshot, but every writer descends from it. */
struct shm_owner *shm_owner_new_launcher(struct shm_worker *worker, uint64_t key);

void shm_owner_free(struct shm_owner *owner);

/* The process with this key that had started by then, or NULL. */
struct shm_owner *shm_owner_find(uint64_t key, uint64_t by_ns);

/* Locks the owner's byte of /dev/shm, so that it and its descendants leave their files when they exit. */
void shm_owner_lock(struct shm_owner *owner);

/* May a file that belongs to `user` count for this process, or for its descendants? */
bool shm_owner_accepts_user(struct shm_owner *owner, uid_t user);
