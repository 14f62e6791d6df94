/* The processes of all workers, under the keys by which pages name them. */
#pragma once

#include <uthash.h>

#include "collectors/pages/place.h"
#include "collectors/snapshot.h"

struct member {
    struct process *process; /* NULL once it has gone */
    struct claimant *claimant;
    uint64_t key;
    uint64_t started_ns; /* CLOCK_BOOTTIME */
    uid_t user;
    bool predates;
    bool anchored; /* the agent has said that it wants this process's pages, and its descendants' */
    struct view *view;

    UT_hash_handle by_key, by_process;
    struct member *next; /* among those that have gone */
};

struct member *member_new(struct claimant *claimant, struct process *process);

/* For the `run` process above the command: in no snapshot, but every page's ancestor. */
struct member *member_new_launcher(struct claimant *claimant, uint64_t key);

void member_free(struct member *member);

/* The process with this key that had started by then, or NULL. */
struct member *member_find(uint64_t key, uint64_t by_ns);

void member_anchor(struct member *member);

/* Could this process, or one that it began, own a file as `user` without our knowing it by other means? */
bool member_vouches_for(struct member *member, uid_t user);
