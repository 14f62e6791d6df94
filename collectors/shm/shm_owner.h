/* The processes of all workers, under the keys by which pages name them. */
#pragma once

#include <uthash.h>

#include "collectors/shm/shm_path.h"
#include "collectors/snapshot.h"

struct relative {
    struct process *process; /* NULL once it has gone */
    struct claimant *claimant;
    uint64_t key;
    uint64_t origin_id;  /* of its process */
    uint64_t started_ns; /* CLOCK_BOOTTIME */
    uid_t user;
    bool predates, baselined, gone;
    bool anchored; /* the agent has said that it wants this process's pages, and its descendants' */
    struct view *view;
    int64_t virtual_bytes; /* when the view was last checked */

    /* Bits for the rows of probes_prepared(): the probes that its program should load, and those seen. */
    unsigned probes_due, probes_seen;
    char name_at_check[16];

    UT_hash_handle by_key;
    struct relative *prev, *next; /* among its worker's live ones, or those that have gone */
};

struct relative *relative_new(struct claimant *claimant, struct process *process);

/* For the `run` process above the command: in no snapshot, but every page's ancestor. */
struct relative *relative_new_launcher(struct claimant *claimant, uint64_t key);

void relative_free(struct relative *relative);

/* The process with this key that had started by then, or NULL. */
struct relative *relative_find(uint64_t key, uint64_t by_ns);

void relative_anchor(struct relative *relative);

/* May a page that `user` owns speak for this process, or for its descendants? */
bool relative_vouches_for(struct relative *relative, uid_t user);
