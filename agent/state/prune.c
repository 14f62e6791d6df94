#include "agent/state/prune.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state/archive.h"
#include "agent/state/spool.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/query/lost.h"

#define STRAY_FILE_AGE_S 3600

/* A file may be written while the folder is scanned, but one dated later than this is from the future. */
#define FUTURE_S 60

/* The archive may take one part in so many of the limit. */
#define ARCHIVE_PARTS 4

struct folder_scan {
    const char *folder;
    time_t now_s; /* by the clock that dates the files, which on NFS is not ours */
    int64_t excess_blocks;
    int64_t lost_reports;
    int64_t archive_age_ms, archive_oldest_ms, archive_bytes, archive_bytes_max;
    struct journal_file {
        struct journal_name name;
        int64_t blocks; /* 0 once it is removed */
        int64_t written_ns;
        bool future;      /* it was written before the clock stepped back, so it is older than it looks */
        bool undelivered; /* a spool has a cursor for it */
        bool agent_lives; /* the agent that has to deliver it is running */
    } * items;
    size_t count, capacity;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct journal_file *)a)->name.text, ((const struct journal_file *)b)->name.text);
}

static int compare_ages(const void *a, const void *b) {
    const struct journal_file *left = a, *right = b;
    if (left->future != right->future)
        return right->future - left->future;
    return (left->written_ns > right->written_ns) - (left->written_ns < right->written_ns);
}

static void list_journals(struct folder_scan *scan, DIR *directory) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct journal_file file = {.blocks = MAX(prune_blocks(status.st_size), 1),
                                    .written_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec,
                                    .future = status.st_mtime > scan->now_s + FUTURE_S};
        if (journal_name_parse(entry->d_name, &file.name)) {
            APPEND(scan, file);
            scan->excess_blocks += file.blocks;
        } else if (text_ends_with(entry->d_name, ".tmp") &&
                   status.st_mtime < scan->now_s - STRAY_FILE_AGE_S) {
            unlinkat(dirfd(directory), entry->d_name, 0); /* its agent was killed as it thinned a journal */
        }
    }
}

static bool journal_exists(const char *folder, const struct journal_name *name) {
    CLEANUP_FREE char *path = journal_path(folder, name);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

/* Also removes the cursors that outlived their journals and their agents, and so a spool left empty. */
static void mark_undelivered_in(struct folder_scan *scan, const char *spool_name) {
    CLEANUP(spool_close) struct spool spool = {.fd = -1};
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    if (spool_open(&spool, scan->folder, spool_name) == 0)
        spool_list_cursors(&spool, &cursors);
    FOREACH (cursor, cursors.items, cursors.count) {
        struct journal_file *file = bsearch(&(struct journal_file){cursor->name}, scan->items, scan->count,
                                            sizeof(*file), compare_names);
        if (file) {
            file->undelivered = true;
            file->agent_lives |= !spool.locked;
        } else if (spool.locked && !journal_exists(scan->folder, &cursor->name)) {
            spool_remove_cursor(&spool, &cursor->name);
        }
    }
}

static void mark_undelivered(struct folder_scan *scan) {
    qsort(scan->items, scan->count, sizeof(*scan->items), compare_names);
    CLEANUP(text_list_done) struct text_list names = {0};
    spool_list(scan->folder, &names);
    FOREACH (name, names.items, names.count)
        mark_undelivered_in(scan, *name);
}

/* Returns the journal's latest report if an agent may still add to it, or else NULL. */
static struct report *read_if_running(const struct folder_scan *scan, const struct journal_file *file) {
    CLEANUP(report_unrefp) struct report *latest = NULL;
    if (!file->agent_lives || journal_read_latest(scan->folder, &file->name, &latest) < 0)
        return NULL;
    return latest->state == REPORT_RUNNING ? TAKE_POINTER(latest) : NULL;
}

static void resize(struct folder_scan *scan, struct journal_file *file, int64_t blocks) {
    scan->excess_blocks -= file->blocks - blocks;
    file->blocks = blocks;
}

static bool remove_journal(struct folder_scan *scan, struct journal_file *file) {
    CLEANUP_FREE char *path = journal_path(scan->folder, &file->name);
    resize(scan, file, 0);
    return unlink(path) == 0;
}

static void resize_archive(struct folder_scan *scan, int64_t bytes) {
    scan->excess_blocks += prune_blocks(bytes) - prune_blocks(scan->archive_bytes);
    scan->archive_bytes = bytes;
}

static void trim_archive(struct folder_scan *scan, int64_t bytes_max) {
    resize_archive(scan, archive_trim(scan->folder, scan->archive_oldest_ms, bytes_max));
}

/* The journals go only once their reports are in the archive. If that cannot be written, they go all the
 * same. */
static void remove_delivered(struct folder_scan *scan) {
    struct archive_batch batch = {0};
    int64_t saved_bytes = scan->archive_bytes;
    size_t count = 0;
    for (; count < scan->count && scan->excess_blocks > 0; count++) {
        struct journal_file *file = &scan->items[count];
        if (file->undelivered)
            continue;
        if (file->written_ns / NS_PER_MS >= scan->archive_oldest_ms)
            archive_add(&batch, scan->folder, &file->name, file->written_ns / NS_PER_MS);
        resize(scan, file, 0);
        int64_t batch_bytes = roundup((int64_t)batch.text.length, ARCHIVE_BLOCK_BYTES);
        resize_archive(scan, MIN(saved_bytes + batch_bytes, scan->archive_bytes_max));
        /* A file goes whole, so none may be a large part of the archive. */
        if (batch_bytes > scan->archive_bytes_max / 8) {
            saved_bytes += batch_bytes;
            archive_save(&batch, scan->folder);
        }
    }
    archive_save(&batch, scan->folder);
    FOREACH (file, scan->items, count)
        if (!file->undelivered)
            remove_journal(scan, file);
    trim_archive(scan, scan->archive_bytes_max);
}

/* A live journal is left to its agent: replacing it here could lose the report being added. */
static void drop_superseded(struct folder_scan *scan, struct journal_file *file) {
    if (file->blocks <= 1)
        return;
    CLEANUP(report_unrefp) struct report *running = read_if_running(scan, file);
    if (!running && journal_thin(scan->folder, &file->name, 0) == 0)
        resize(scan, file, 1);
}

/* An agent's spool also holds the attempts of killed agents, which look as if they ran but will report no
 * more. Only the clock tells them from live ones. In doubt a journal is kept for the last step, which counts
 * what it removes. */
static void remove_live(struct folder_scan *scan, struct journal_file *file) {
    CLEANUP(report_unrefp) struct report *running = read_if_running(scan, file);
    if (running && lost_still_runs(running, llabs(clock_wall_ms() - running->time_ms)))
        remove_journal(scan, file);
}

static void remove_final(struct folder_scan *scan, struct journal_file *file) {
    scan->lost_reports += remove_journal(scan, file);
}

static void take_step(struct folder_scan *scan, void (*step)(struct folder_scan *, struct journal_file *)) {
    FOREACH (file, scan->items, scan->count)
        if (scan->excess_blocks > 0 && file->blocks > 0)
            step(scan, file);
}

/* A clock that has just jumped ahead must not empty the archive. So ages count back from the time of the
 * journals, leaving out the newest tenth. */
static void date_archive(struct folder_scan *scan) {
    int64_t now_ms = scan->items[(scan->count - 1) * 9 / 10].written_ns / NS_PER_MS;
    if (scan->archive_age_ms > 0)
        scan->archive_oldest_ms = MIN(now_ms, (int64_t)scan->now_s * 1000) - scan->archive_age_ms;
}

static void make_room(struct folder_scan *scan) {
    qsort(scan->items, scan->count, sizeof(*scan->items), compare_ages);
    date_archive(scan);
    trim_archive(scan, scan->archive_bytes_max);
    remove_delivered(scan);
    take_step(scan, drop_superseded);
    take_step(scan, remove_live);
    if (scan->excess_blocks > 0)
        trim_archive(scan,
                     MAX(prune_blocks(scan->archive_bytes) - scan->excess_blocks, 0) * PRUNE_BLOCK_BYTES);
    take_step(scan, remove_final);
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

int64_t prune_after_growth(const char *folder, int64_t blocks, struct prune_limits limits) {
    assert(folder);
    if (blocks <= 0)
        return 0;
    int64_t limit_blocks = limits.bytes / PRUNE_BLOCK_BYTES;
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
    struct folder_scan scan = {folder, status.st_mtime, .excess_blocks = -(limit_blocks - limit_blocks / 8)};
    scan.archive_bytes_max = limit_blocks / ARCHIVE_PARTS * PRUNE_BLOCK_BYTES;
    scan.archive_age_ms = limits.archive_age_ns / NS_PER_MS;
    list_journals(&scan, directory);
    if (scan.count > 0) {
        mark_undelivered(&scan);
        make_room(&scan);
    }
    free(scan.items);
    return scan.lost_reports;
}
