/* Every page in every place, and which worker it belongs to. Used from the sampling thread alone. */
#pragma once

#include "collectors/runtime/jvm_source.h"
#include "collectors/shm/shm_content.h"
#include "collectors/shm/shm_owner.h"

/* A worker, as the census knows it. */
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
    bool newer;      /* its format is, so it is never removed */
    int64_t dead_ns; /* when its process was first known to have left it; 0 until then */

    struct shm_worker *worker;    /* NULL for a stray */
    bool predates;                /* its next reading is a baseline */
    struct shm_file *prev, *next; /* among the claimant's */

    /* For the claimant's use. Cleared when it lets the page go. */
    struct shm_use {
        struct shm_content content;
        size_t helps_sent;
        bool seen, gave_heap;
        enum jvm_source source; /* for a page with standby series */
        char *fault;
    } use;

    unsigned listing; /* the last one that had it */
    bool names_owner; /* it names one of our processes, so our lock may be what keeps it */
    UT_hash_handle in_directory, by_key;
    struct shm_file *same_key, *same_key_before;
};

/* Under `run`: ignores older pages, and gives the claimant each one that carries `secret` as a mark. */
void shm_scan_launch(struct shm_worker *worker, uint64_t since_ns, uint64_t secret);

/* Lists the places that have changed and shares out their pages. Returns whether any worker got one since the
 * last call. */
bool shm_scan_refresh(void);
void shm_scan_refresh_directory(struct shm_path *directory);

/* Gives a new process's pages to its worker. */
void shm_scan_new_owner(const struct shm_owner *owner);

/* The process that writes the page, if it is or lately was in a worker's tree. */
struct shm_owner *shm_scan_writer(const struct shm_file *file);

/* Makes sure that a live page will be left in place when its process exits. */
void shm_scan_keep(const struct shm_file *file);

/* Removes the file of a dead page, unless another agent may have yet to read it. */
void shm_scan_discard(struct shm_file *file);

/* Takes the page from its claimant. It may be freed. */
void shm_scan_release(struct shm_file *file);
