/* A spool says what one agent owes one destination. It is a folder, locked while that agent lives:
 *
 *   spool/DESTINATION_HASH-RANDOM/destination   where the reports go
 *   spool/DESTINATION_HASH-RANDOM/JOURNAL       a cursor: the last seq that needs no sending and a checksum;
 *                                               then a newline, or "!" once the destination has refused the
 * rest
 *
 * The reports themselves are in the journals. A cursor is made before a report is written, and moved after
 * one is acknowledged, so a kill at any point can only cause a repeat. A folder that is left with only
 * refused cursors gets "-refused" after its name, so that agents pass over it unread. */
#pragma once

#include "agent/push/receiver.h"
#include "agent/state/journal.h"

/* Starts as {.fd = -1}. Once `fd` is set, any thread may use the spool. */
struct spool {
    char *folder; /* the host's */
    char *path;
    _Atomic int fd;
    _Atomic bool hung; /* the state directory does not respond, so a pusher must not touch it */
    bool locked;       /* no other agent owns it */
};

static inline bool spool_is_usable(const struct spool *spool) {
    return spool->fd >= 0 && !spool->hung;
}

/* Makes and locks a new spool. Called again, it makes the same one anew after someone has deleted it. */
int spool_create(struct spool *spool, const char *folder, const struct destination *destination);

/* Adds the name of each spool in a host's folder. */
int spool_list(const char *folder, struct text_list *names);

/* Opens a spool that exists, and locks it unless its agent lives or may live on another host. */
int spool_open(struct spool *spool, const char *folder, const char *name);

/* Is the spool named after this destination? */
bool spool_is_for(const struct spool *spool, const struct destination *destination);

/* Returns -EBADMSG if the record is missing or damaged; `ret` then holds whatever could be read. */
int spool_read_destination(const struct spool *spool, struct destination *ret, struct error *error);

/* Removes the spool too, if it is locked and holds no cursor. */
void spool_close(struct spool *spool);

/* Starts as {0}. */
struct cursor_list {
    struct cursor {
        struct journal_name name;
        int64_t seq;
        int64_t written_ns; /* when its journal last changed; -1 if that is gone */
        bool refused;
        bool unchecked; /* it has no checksum, as release 0.1.0 wrote none, so `seq` may be too high */
    } * items;
    size_t count, capacity;
};

static inline void cursor_list_done(struct cursor_list *cursors) {
    free(cursors->items);
}

void spool_read_cursors(const struct spool *spool, struct cursor_list *cursors);

/* Adds the cursors' names, without opening a file for each. */
void spool_list_cursors(const struct spool *spool, struct cursor_list *cursors);

/* Moves into this spool up to `count_max` of the cursors that agents which have ended left for the same
 * destination. The work follows that count, not the size of the backlog. Returns false, and moves none, while
 * the folder is being pruned. */
bool spool_adopt(struct spool *spool, size_t count_max, struct cursor_list *adopted);

/* Makes the spool, and the names of its cursors and journals, survive a power cut. A cursor's content need
 * not: without it more is repeated. */
void spool_sync(const struct spool *spool);
int spool_sync_journal(const struct spool *spool, const struct journal_name *name);

/* Makes a cursor unless there is one. */
int spool_add_cursor(struct spool *spool, const struct journal_name *name, int64_t seq);
void spool_move_cursor(struct spool *spool, const struct journal_name *name, int64_t seq);

/* Leaves a cursor to `flush`: if each new agent tried it again, its own reports would wait behind. */
void spool_mark_refused(struct spool *spool, const struct journal_name *name);

void spool_remove_cursor(struct spool *spool, const struct journal_name *name);
