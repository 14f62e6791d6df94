#include "agent/state/prune.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state/spool.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/query/lost.h"

#define STRAY_FILE_AGE_S 3600

/* A file may be written while the folder is scanned, but one dated later than this is from the future. */
#define FUTURE_S 60

struct inventory {
    const char *folder;
    time_t now_s; /* by the clock that dates the files, which on NFS is not ours */
    int64_t excess_blocks;
    int64_t lost_reports;
    struct stored {
        struct journal_name name;
        int64_t blocks; /* 0 once it is removed */
        int64_t written_ns;
        bool future; /* it was written before the clock stepped back, so it is older than it looks */
        bool undelivered;
        bool agent_lives; /* it is owed by an agent that lives */
    } * items;
    size_t count, capacity;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct stored *)a)->name.text, ((const struct stored *)b)->name.text);
}

static int compare_ages(const void *a, const void *b) {
    const struct stored *left = a, *right = b;
    if (left->future != right->future)
        return right->future - left->future;
    return (left->written_ns > right->written_ns) - (left->written_ns < right->written_ns);
}

static void list_journals(struct inventory *inventory, DIR *directory) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct stored stored = {.blocks = MAX(prune_blocks(status.st_size), 1),
                                .written_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec,
                                .future = status.st_mtime > inventory->now_s + FUTURE_S};
        if (journal_name_parse(entry->d_name, &stored.name)) {
            APPEND(inventory, stored);
            inventory->excess_blocks += stored.blocks;
        } else if (text_ends_with(entry->d_name, ".tmp") &&
                   status.st_mtime < inventory->now_s - STRAY_FILE_AGE_S) {
            unlinkat(dirfd(directory), entry->d_name, 0); /* its agent was killed as it thinned a journal */
        }
    }
}

static bool journal_exists(const char *folder, const struct journal_name *name) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

/* Also removes the cursors that outlived their journals and their agents, and so a spool left empty. */
static void mark_undelivered_in(struct inventory *inventory, const char *spool_name) {
    CLEANUP(spool_close) struct spool spool = {.fd = -1};
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    if (spool_open(&spool, inventory->folder, spool_name) == 0)
        spool_list_cursors(&spool, &cursors);
    FOREACH (cursor, cursors.items, cursors.count) {
        struct stored *stored = bsearch(&(struct stored){cursor->name}, inventory->items, inventory->count,
                                        sizeof(*stored), compare_names);
        if (stored) {
            stored->undelivered = true;
            stored->agent_lives |= !spool.locked;
        } else if (spool.locked && !journal_exists(inventory->folder, &cursor->name)) {
            spool_remove_cursor(&spool, &cursor->name);
        }
    }
}

static void mark_undelivered(struct inventory *inventory) {
    qsort(inventory->items, inventory->count, sizeof(*inventory->items), compare_names);
    CLEANUP(text_list_done) struct text_list names = {0};
    spool_list(inventory->folder, &names);
    FOREACH (name, names.items, names.count)
        mark_undelivered_in(inventory, *name);
}

/* Returns the journal's latest report if an agent may still add to it, or else NULL. */
static struct report *read_if_running(const struct inventory *inventory, const struct stored *stored) {
    CLEANUP(report_unrefp) struct report *latest = NULL;
    if (!stored->agent_lives || journal_read_latest(inventory->folder, &stored->name, &latest) < 0)
        return NULL;
    return latest->state == REPORT_RUNNING ? TAKE_POINTER(latest) : NULL;
}

static void resize(struct inventory *inventory, struct stored *stored, int64_t blocks) {
    inventory->excess_blocks -= stored->blocks - blocks;
    stored->blocks = blocks;
}

static bool remove_journal(struct inventory *inventory, struct stored *stored) {
    CLEANUP_FREE char *path = journal_path(inventory->folder, &stored->name);
    resize(inventory, stored, 0);
    return unlink(path) == 0;
}

static void remove_delivered(struct inventory *inventory, struct stored *stored) {
    if (!stored->undelivered)
        remove_journal(inventory, stored);
}

/* A live journal is left to its agent: replacing it here could lose the report being added. */
static void drop_superseded(struct inventory *inventory, struct stored *stored) {
    if (stored->blocks <= 1)
        return;
    CLEANUP(report_unrefp) struct report *running = read_if_running(inventory, stored);
    if (!running && journal_thin(inventory->folder, &stored->name, 0) == 0)
        resize(inventory, stored, 1);
}

/* An agent also holds what killed agents left, and no report will follow those. Only the clock tells them
 * apart, so in doubt the journal is kept for the last step, which counts what it removes. */
static void remove_live(struct inventory *inventory, struct stored *stored) {
    CLEANUP(report_unrefp) struct report *running = read_if_running(inventory, stored);
    if (running && lost_still_runs(running, llabs(clock_wall_ms() - running->time_ms)))
        remove_journal(inventory, stored);
}

static void remove_final(struct inventory *inventory, struct stored *stored) {
    inventory->lost_reports += remove_journal(inventory, stored);
}

static void make_room(struct inventory *inventory) {
    static void (*const steps[])(struct inventory *, struct stored *) = {remove_delivered, drop_superseded,
                                                                         remove_live, remove_final};
    qsort(inventory->items, inventory->count, sizeof(*inventory->items), compare_ages);
    FOREACH (step, steps, ELEMENTSOF(steps))
        FOREACH (stored, inventory->items, inventory->count)
            if (inventory->excess_blocks > 0 && stored->blocks > 0)
                (*step)(inventory, stored);
}

/* Returns 0 and the file's status, or a negative errno. */
static int add_growth(const char *path, int64_t blocks, struct stat *ret) {
    CLEANUP_CLOSE int fd =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return -errno;
    CLEANUP_FREE char *marks = xcalloc((size_t)blocks, 1);
    return file_write_all(fd, marks, (size_t)blocks) ?: fstat(fd, ret) < 0 ? -errno : 0;
}

int64_t prune_after_growth(const char *folder, int64_t blocks, int64_t limit_bytes) {
    if (blocks <= 0)
        return 0;
    int64_t limit_blocks = limit_bytes / PRUNE_BLOCK_BYTES;
    CLEANUP_FREE char *growth = xasprintf("%s/growth", folder);
    /* If the count cannot be kept, only a scan can tell. That also replaces a file that cannot be written. */
    struct stat status = {.st_size = limit_blocks, .st_mtime = time(NULL)};
    int r = add_growth(growth, blocks, &status);
    if (r == -ENOSPC || r == -EDQUOT || status.st_size < limit_blocks / 8)
        return 0;

    CLEANUP_CLOSE int lock_fd = journal_lock_all(folder, LOCK_EX);
    CLEANUP(closedirp) DIR *directory = lock_fd < 0 ? NULL : fdopendir(lock_fd);
    if (!directory)
        return 0;
    TAKE_FD(lock_fd);
    remove(growth);
    struct inventory inventory = {folder, status.st_mtime,
                                  .excess_blocks = -(limit_blocks - limit_blocks / 8)};
    list_journals(&inventory, directory);
    if (inventory.count > 0) {
        mark_undelivered(&inventory);
        make_room(&inventory);
    }
    free(inventory.items);
    return inventory.lost_reports;
}
