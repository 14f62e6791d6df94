#include "agent/state/spool.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state/state_dir.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/path.h"
#include "core/base/random.h"
#include "core/base/text.h"

#define SPOOL_FOLDER "spool"
#define RECORD_BYTES_MAX (1 << 20)
#define HASH_DIGITS 16
#define REFUSED_MARK "!"
#define CURSOR_BYTES 21 /* fixed, so that moving a cursor needs no new block of a full disk */
#define CURSOR_SEQ_MAX INT64_C(999999999999)
#define REFUSED_SUFFIX "-refused"
#define CREATE_TRIES 5

static int write_record(int directory_fd, const char *record) {
    CLEANUP_CLOSE int fd =
        openat(directory_fd, SPOOL_RECORD_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : file_write_all(fd, record, strlen(record));
}

/* The lock is on the folder itself. That is local to the host on every filesystem, even on those that
 * cannot lock files. */
static int create_locked(const char *path, const char *record) {
    int r = file_make_directories(path);
    if (r < 0)
        return r;
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return -errno;
    r = write_record(fd, record);
    if (r == 0)
        return TAKE_FD(fd);
    unlinkat(fd, SPOOL_RECORD_FILE, 0);
    rmdir(path);
    return r;
}

int spool_create(struct spool *spool, const char *folder) {
    assert(spool);
    assert(folder);
    if (!spool->path) {
        spool->folder = xstrdup(folder);
        spool->path = xasprintf("%s/" SPOOL_FOLDER "/%016" PRIx64 "-%016" PRIx64, folder,
                                spool->destination_hash, random_u64());
        spool->locked = true;
    }
    /* Until it is locked, another agent may take the new folder for a leftover and remove it. */
    CLEANUP_CLOSE int fd = -ENOENT;
    for (int tries = 0; fd == -ENOENT && tries < CREATE_TRIES; tries++)
        fd = create_locked(spool->path, spool->record);
    if (fd < 0)
        return fd;
    if (spool->fd >= 0)
        return dup3(fd, spool->fd, O_CLOEXEC) < 0 ? -errno : 0;
    spool->fd = TAKE_FD(fd);
    return 0;
}

bool spool_exists(const struct spool *spool) {
    assert(spool);
    return spool->fd >= 0 && faccessat(spool->fd, SPOOL_RECORD_FILE, F_OK, 0) == 0;
}

int spool_list(const char *folder, struct text_list *names) {
    assert(folder);
    assert(names);
    CLEANUP_FREE char *path = xasprintf("%s/" SPOOL_FOLDER, folder);
    return path_list(path, names);
}

int spool_open(struct spool *spool, const char *folder, const char *name) {
    assert(spool);
    assert(folder);
    assert(name);
    spool->folder = xstrdup(folder);
    spool->path = xasprintf("%s/" SPOOL_FOLDER "/%s", folder, name);
    spool->destination_hash = strtoull(name, NULL, 16);
    spool->fd = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (spool->fd < 0)
        return -errno;
    spool->locked = state_dir_is_this_host(folder) && flock(spool->fd, LOCK_EX | LOCK_NB) == 0;
    return 0;
}

static const char *name_of(const struct spool *spool) {
    return strrchr(spool->path, '/') + 1;
}

int spool_read_record(const struct spool *spool, struct buffer *into, struct error *error) {
    assert(spool);
    assert(into);
    struct stat status;
    /* The record names files of secrets and a URL to send them to, so another user's is not trusted. */
    if (fstat(spool->fd, &status) < 0 || status.st_uid != geteuid())
        return error_set(error, -EPERM, "%s belongs to another user; flush it as that user", spool->path);
    int r = file_read_at(spool->fd, SPOOL_RECORD_FILE, RECORD_BYTES_MAX, into);
    return r < 0 ? error_set(error, r, "cannot read %s/" SPOOL_RECORD_FILE ": %m", spool->path) : 0;
}

/* `directory` may be NULL. Returns false at its end. */
static bool next_cursor(DIR *directory, struct journal_name *ret) {
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (journal_name_parse(entry->d_name, ret))
            return true;
    return false;
}

static void remove_if_empty(const struct spool *spool) {
    CLEANUP(closedirp) DIR *directory = opendir(spool->path);
    if (!directory || next_cursor(directory, &(struct journal_name){0}))
        return;
    unlinkat(spool->fd, SPOOL_RECORD_FILE, 0);
    rmdir(spool->path);
}

void spool_close(struct spool *spool) {
    assert(spool);
    if (spool->fd >= 0) {
        if (spool->locked)
            remove_if_empty(spool);
        close(spool->fd);
    }
    free(spool->record);
    free(spool->folder);
    free(spool->path);
}

struct cursor_text {
    char text[2 * CURSOR_BYTES];
};

/* Release 0.1.0 reads the number at the start, and ignores the checksum after it. */
static struct cursor_text format_cursor(int64_t seq) {
    struct cursor_text cursor;
    int length =
        snprintf(cursor.text, sizeof(cursor.text), "%-12" PRId64 " ", MIN(MAX(seq, -1), CURSOR_SEQ_MAX));
    uint64_t checksum = text_hash(TEXT_HASH_SEED, cursor.text, (size_t)length) & 0xfffffff;
    snprintf(cursor.text + length, sizeof(cursor.text) - (size_t)length, "%07" PRIx64 "\n", checksum);
    return cursor;
}

/* A cursor that is damaged is read as -1, which only makes more reports repeat. */
static struct cursor read_cursor(const struct spool *spool, const struct journal_name *name) {
    struct cursor cursor = {*name, .seq = -1, .written_ns = -1};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (file_read_at(spool->fd, name->text, CURSOR_BYTES, &text) == 0 && text.length == CURSOR_BYTES) {
        char *end;
        int64_t seq = strtoll(text.data, &end, 10);
        cursor.unchecked = end == text.data + CURSOR_BYTES - 1;
        if (cursor.unchecked || memcmp(text.data, format_cursor(seq).text, CURSOR_BYTES - 1) == 0)
            cursor.seq = seq;
        cursor.refused = text_ends_with(text.data, REFUSED_MARK);
    }
    CLEANUP_FREE char *journal = journal_path(spool->folder, name);
    struct stat status;
    if (stat(journal, &status) == 0)
        cursor.written_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    return cursor;
}

void spool_read_cursors(const struct spool *spool, struct cursor_list *cursors) {
    assert(spool);
    assert(cursors);
    CLEANUP(closedirp) DIR *directory = opendir(spool->path);
    for (struct journal_name name; next_cursor(directory, &name);)
        APPEND(cursors, read_cursor(spool, &name));
}

void spool_list_cursors(const struct spool *spool, struct cursor_list *cursors) {
    assert(spool);
    assert(cursors);
    CLEANUP(closedirp) DIR *directory = opendir(spool->path);
    for (struct journal_name name; next_cursor(directory, &name);)
        APPEND(cursors, (struct cursor){name});
}

static void adopt_from(struct spool *spool, const char *other_name, size_t count_max,
                       struct cursor_list *adopted) {
    CLEANUP(spool_close) struct spool other = {.fd = -1};
    if (spool_open(&other, spool->folder, other_name) < 0 || !other.locked)
        return;
    CLEANUP(closedirp) DIR *directory = opendir(other.path);
    size_t refused = 0;
    for (struct journal_name name; next_cursor(directory, &name);) {
        if (adopted->count >= count_max)
            return;
        struct cursor cursor = read_cursor(&other, &name);
        if (cursor.refused)
            refused++;
        else if (renameat(other.fd, name.text, spool->fd, name.text) == 0)
            APPEND(adopted, cursor);
        else if (errno != ENOENT)
            return;
    }
    if (refused > 0) {
        CLEANUP_FREE char *renamed = xasprintf("%s" REFUSED_SUFFIX, other.path);
        rename(other.path, renamed);
    }
}

bool spool_adopt(struct spool *spool, size_t count_max, struct cursor_list *adopted) {
    assert(spool);
    assert(adopted);
    CLEANUP_CLOSE int lock_fd = journal_lock_all(spool->folder, LOCK_SH);
    if (lock_fd == -EWOULDBLOCK)
        return false;
    const char *own = name_of(spool);
    CLEANUP_FREE char *path = xasprintf("%s/" SPOOL_FOLDER, spool->folder);
    CLEANUP(closedirp) DIR *directory = opendir(path);
    for (const struct dirent *entry;
         directory && adopted->count < count_max && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (strncmp(name, own, HASH_DIGITS) == 0 && !text_equal(name, own) &&
            !text_ends_with(name, REFUSED_SUFFIX))
            adopt_from(spool, name, count_max, adopted);
    }
    return true;
}

static int sync_at(int directory_fd, const char *path) {
    CLEANUP_CLOSE int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

void spool_sync(const struct spool *spool) {
    assert(spool);
    static const char *const paths[] = {
        SPOOL_RECORD_FILE, ".",        "..", "../../" JOURNAL_FOLDER, "../../" STATE_DIR_FORMAT_FILE,
        "../..",           "../../..",
    };
    FOREACH (path, paths, ELEMENTSOF(paths))
        sync_at(spool->fd, *path);
}

int spool_sync_journal(const struct spool *spool, const struct journal_name *name) {
    assert(spool);
    assert(name);
    CLEANUP_FREE char *path = journal_path(spool->folder, name);
    return sync_at(AT_FDCWD, path);
}

static int write_cursor(struct spool *spool, const struct journal_name *name, int64_t seq, int flags) {
    CLEANUP_CLOSE int fd = openat(spool->fd, name->text, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    if (fd < 0)
        return errno == EEXIST ? 0 : -errno;
    return file_write_all(fd, format_cursor(seq).text, CURSOR_BYTES);
}

int spool_add_cursor(struct spool *spool, const struct journal_name *name, int64_t seq) {
    assert(spool);
    assert(name);
    return write_cursor(spool, name, seq, O_CREAT | O_EXCL);
}

void spool_move_cursor(struct spool *spool, const struct journal_name *name, int64_t seq) {
    assert(spool);
    assert(name);
    write_cursor(spool, name, seq, 0);
}

void spool_mark_refused(struct spool *spool, const struct journal_name *name) {
    assert(spool);
    assert(name);
    CLEANUP_CLOSE int fd = openat(spool->fd, name->text, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 && lseek(fd, CURSOR_BYTES - 1, SEEK_SET) >= 0)
        file_write_all(fd, REFUSED_MARK, 1);
}

void spool_remove_cursor(struct spool *spool, const struct journal_name *name) {
    assert(spool);
    assert(name);
    unlinkat(spool->fd, name->text, 0);
}
