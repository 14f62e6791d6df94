/* A spool lists what one agent has yet to deliver to one destination. It is a folder named
 * spool/DESTINATION_HASH-RANDOM, which is locked while that agent lives. It holds:
 *
 *   destination    the record of where the reports go
 *   JOURNAL_NAME   a cursor for each attempt: the last seq that needs no sending, and a checksum. A newline
 *                  follows, or "!" once the destination has refused the later reports.
 *
 * The reports themselves are in the journals. A cursor is made before a report is written, and moved after a
 * report is acknowledged, so a kill at any point can only cause a repeat. A folder that is left with only
 * refused cursors gets "-refused" after its name, so that agents pass over it unread. */
#pragma once

#include "agent/state/journal.h"
#include "core/base/error.h"

#define SPOOL_RECORD_FILE "destination"

/* Starts as {.fd = -1}. Once `fd` is set, any thread may use the spool. */
struct spool {
    uint64_t destination_hash;
    char *record; /* what spool_create writes; NULL in a spool that was opened */
    char *folder; /* the host's */
    char *path;
    _Atomic int fd;
    _Atomic bool hung; /* the state directory does not respond, so a pusher must not touch it */
    bool locked;       /* no other agent owns it */
};

static inline bool spool_is_usable(const struct spool *spool) {
    return spool->fd >= 0 && !spool->hung;
}

/* Makes and locks a new spool, whose `destination_hash` and `record` are set. If someone deletes the spool,
 * another call makes it again. */
int spool_create(struct spool *spool, const char *folder);

/* Has the spool been made, and not deleted since? */
bool spool_exists(const struct spool *spool);

/* Adds the name of each spool in a host's folder. */
int spool_list(const char *folder, struct text_list *names);

/* Opens a spool that exists, and locks it unless its agent lives or may live on another host. */
int spool_open(struct spool *spool, const char *folder, const char *name);

/* Refuses the record of another user's spool. Returns -ENOENT if there is no record. */
int spool_read_record(const struct spool *spool, struct buffer *into, struct error *error);

/* Frees the spool, and removes its folder if that is locked and holds no cursor. */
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

/* Makes the spool, and the names of its cursors and journals, survive a power cut. A cursor's content is not
 * synced, because losing it only causes repeats. */
void spool_sync(const struct spool *spool);
int spool_sync_journal(const struct spool *spool, const struct journal_name *name);

/* Makes a cursor unless there is one. */
int spool_add_cursor(struct spool *spool, const struct journal_name *name, int64_t seq);
void spool_move_cursor(struct spool *spool, const struct journal_name *name, int64_t seq);

/* Leaves a cursor to `flush`. If each new agent tried it again, that agent's own reports would have to wait.
 */
void spool_mark_refused(struct spool *spool, const struct journal_name *name);

void spool_remove_cursor(struct spool *spool, const struct journal_name *name);
