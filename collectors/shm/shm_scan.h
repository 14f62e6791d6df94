/* Every page in every place, and which worker it belongs to. Used from the sampling thread alone. */
#pragma once

#include "collectors/runtime/jvm_source.h"
#include "collectors/shm/shm_content.h"
#include "collectors/shm/shm_owner.h"

/* A worker, as the census knows it. */
struct claimant {
    struct page *pages;
    uint64_t opened_ns; /* CLOCK_BOOTTIME */
};

struct page {
    struct page_id id;
    struct place *place;
    struct page_kin kin;
    uid_t owner;
    bool vanished;   /* the file has gone */
    bool newer;      /* its format is, so it is never removed */
    int64_t dead_ns; /* when its process was first known to have left it; 0 until then */

    struct claimant *claimant; /* NULL for a stray */
    bool predates;             /* its next reading is a baseline */
    struct page *prev, *next;  /* among the claimant's */

    /* For the claimant's use. Cleared when it lets the page go. */
    struct page_use {
        struct page_content content;
        size_t helps_sent;
        bool seen, gave_heap;
        enum jvm_source source; /* for a page with standby series */
        char *fault;
    } use;

    unsigned listing; /* the last one that had it */
    bool related;     /* it names one of our processes, so our lock may be what keeps it */
    UT_hash_handle in_place, by_key;
    struct page *same_key, *same_key_before;
};

/* Under `run`: ignores older pages, and gives the claimant each one that carries `secret` as a mark. */
void shm_scan_launch(struct claimant *claimant, uint64_t since_ns, uint64_t secret);

/* Lists the places that have changed and shares out their pages. Returns whether any worker got one since the
 * last call. */
bool shm_scan_refresh(void);
void shm_scan_refresh_place(struct place *place);

/* Gives a new process's pages to its worker. */
void shm_scan_welcome(const struct relative *relative);

/* The process that writes the page, if it is or lately was in a worker's tree. */
struct relative *shm_scan_writer(const struct page *page);

/* Makes sure that a live page will be left in place when its process exits. */
void shm_scan_keep(const struct page *page);

/* Removes the file of a dead page, unless another agent may have yet to read it. */
void shm_scan_discard(struct page *page);

/* Takes the page from its claimant. It may be freed. */
void shm_scan_release(struct page *page);
