#include "agent/output/prune.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/output/spool.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"

#define STRAY_FILE_AGE_S 3600

struct inventory {
    const char *folder;
    int64_t excess_blocks;
    int64_t lost_reports;
    struct stored {
        struct journal_name name;
        int64_t blocks; /* 0 once it is removed */
        int64_t written_ns;
        bool owed;
    } * items;
    size_t count, capacity;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct stored *)a)->name.text, ((const struct stored *)b)->name.text);
}

static int compare_ages(const void *a, const void *b) {
    const struct stored *left = a, *right = b;
    return (left->written_ns > right->written_ns) - (left->written_ns < right->written_ns);
}

static void list_journals(struct inventory *inventory, DIR *directory) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct stored stored = {.blocks = MAX(prune_blocks(status.st_size), 1),
                                .written_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec};
        if (journal_name_parse(entry->d_name, &stored.name)) {
            APPEND(inventory, stored);
            inventory->excess_blocks += stored.blocks;
        } else if (text_ends_with(entry->d_name, ".tmp") && status.st_mtime < time(NULL) - STRAY_FILE_AGE_S) {
            unlinkat(dirfd(directory), entry->d_name, 0); /* its agent was killed as it thinned a journal */
        }
    }
}

/* Also removes the cursors that outlived their journals and their agents, and so the spools left empty. */
static void visit_spools(const char *folder, struct cursor_list *all) {
    CLEANUP(text_list_done) struct text_list names = {0};
    spool_list(folder, &names);
    FOREACH (name, names.items, names.count) {
        CLEANUP(spool_close) struct spool spool = {.fd = -1};
        CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
        if (spool_open(&spool, folder, *name) == 0)
            spool_read_cursors(&spool, &cursors);
        FOREACH (cursor, cursors.items, cursors.count) {
            if (cursor->written_ns < 0 && spool.locked)
                spool_remove_cursor(&spool, &cursor->name);
            else
                APPEND(all, *cursor);
        }
    }
}

static void mark_owed(struct inventory *inventory) {
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    visit_spools(inventory->folder, &cursors);
    qsort(inventory->items, inventory->count, sizeof(*inventory->items), compare_names);
    FOREACH (cursor, cursors.items, cursors.count) {
        struct stored *stored = bsearch(&(struct stored){cursor->name}, inventory->items, inventory->count,
                                        sizeof(*stored), compare_names);
        if (stored)
            stored->owed = true;
    }
}

/* Will another report follow? */
static bool is_live(const struct inventory *inventory, const struct stored *stored) {
    CLEANUP(report_unrefp) struct report *latest = NULL;
    return journal_read_latest(inventory->folder, &stored->name, &latest) == 0 &&
           latest->state == REPORT_RUNNING && clock_wall_ms() - latest->time_ms < report_patience_ms(latest);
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
    if (!stored->owed)
        remove_journal(inventory, stored);
}

/* A live journal is left to its agent: replacing it here could lose the report being added. */
static void drop_superseded(struct inventory *inventory, struct stored *stored) {
    if (stored->blocks > 1 && !is_live(inventory, stored) &&
        journal_thin(inventory->folder, &stored->name, 0) == 0)
        resize(inventory, stored, 1);
}

static void remove_live(struct inventory *inventory, struct stored *stored) {
    if (is_live(inventory, stored))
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

static int64_t add_growth(const char *path, int64_t blocks) {
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    CLEANUP_FREE char *marks = xcalloc((size_t)blocks, 1);
    return fd < 0 || file_write_all(fd, marks, (size_t)blocks) < 0 ? 0 : lseek(fd, 0, SEEK_END);
}

int64_t prune_after_growth(const char *folder, int64_t blocks, int64_t limit_bytes) {
    int64_t limit_blocks = limit_bytes / PRUNE_BLOCK_BYTES;
    CLEANUP_FREE char *growth = xasprintf("%s/growth", folder);
    if (blocks <= 0 || add_growth(growth, blocks) < limit_blocks / 8)
        return 0;

    CLEANUP_CLOSE int lock_fd = journal_lock_all(folder, LOCK_EX);
    CLEANUP(closedirp) DIR *directory = lock_fd < 0 ? NULL : fdopendir(lock_fd);
    if (!directory)
        return 0;
    TAKE_FD(lock_fd);
    unlink(growth);
    struct inventory inventory = {folder, .excess_blocks = -(limit_blocks - limit_blocks / 8)};
    list_journals(&inventory, directory);
    if (inventory.count > 0) {
        mark_owed(&inventory);
        make_room(&inventory);
    }
    free(inventory.items);
    return inventory.lost_reports;
}
