#include "collectors/shm/shm_scan.h"

#include <assert.h>
#include <fcntl.h>
#include <utlist.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/log.h"

#define DIRECTORY_FILES_MAX 65536

/* How long the file of an ended process is kept for another agent that wants it. */
#define GRACE_NS (120 * NS_PER_S)

static struct {
    struct shm_file *by_key; /* the first file of each key; the others follow it */
    unsigned listing;
    int64_t cleaned_ns;
    bool any_assigned; /* since the last refresh */
    bool complained;

    struct shm_worker *launched;
    uint64_t since_ns, secret;
} scan;

void shm_scan_launch(struct shm_worker *worker, uint64_t since_ns, uint64_t secret) {
    scan.launched = worker;
    scan.since_ns = since_ns;
    scan.secret = secret;
}

static struct shm_file *first_with_key(uint64_t key) {
    struct shm_file *first;
    HASH_FIND(by_key, scan.by_key, &key, sizeof(key), first);
    return first;
}

static void file_free(struct shm_file *file) {
    struct shm_file *first = first_with_key(file->id.key);
    bool was_first = first == file;
    DL_DELETE2(first, file, same_key_before, same_key);
    if (was_first)
        HASH_DELETE(by_key, scan.by_key, file);
    if (was_first && first)
        HASH_ADD(by_key, scan.by_key, id.key, sizeof(first->id.key), first);
    HASH_DELETE(in_directory, file->directory->files, file);
    free(file);
}

/* A file that cannot be read is kept too, so that its worker can be told why. */
static struct shm_file *file_new(struct shm_path *directory, struct shm_id id) {
    struct stat status = {0};
    CLEANUP_CLOSE int fd = shm_file_open(directory->fd, shm_name(id, true).text, &status);
    if (fd < 0 && fd != -EACCES && fd != -EBADMSG)
        return NULL;

    struct shm_file *file = NEW(struct shm_file), *first = first_with_key(id.key);
    *file = (struct shm_file){.id = id, .directory = directory, .user = status.st_uid};
    struct shm_header header;
    int r = fd < 0 ? fd : shm_read_header(fd, &header);
    if (r == 0)
        file->lineage = header.lineage;
    file->lineage.keys[0] = id.key;
    file->newer = r == -EPROTONOSUPPORT;

    HASH_ADD(in_directory, directory->files, id, sizeof(id), file);
    if (!first)
        HASH_ADD(by_key, scan.by_key, id.key, sizeof(id.key), file);
    DL_APPEND2(first, file, same_key_before, same_key);
    return file;
}

static bool add_listed_file(void *context, struct shm_id id, bool whole) {
    struct shm_path *directory = context;
    if (!whole || id.created_ns < scan.since_ns)
        return true;
    struct shm_file *file;
    HASH_FIND(in_directory, directory->files, &id, sizeof(id), file);
    if (!file && HASH_CNT(in_directory, directory->files) >= DIRECTORY_FILES_MAX)
        log_complain(&scan.complained,
                     "more than %d shared files in " SHM_DIRECTORY "; the rest are not read",
                     DIRECTORY_FILES_MAX);
    else if (!file && !(file = file_new(directory, id)))
        directory->modified = (struct timespec){0};
    if (file)
        file->listing = scan.listing;
    return true;
}

static bool has_died(const struct shm_file *file) {
    struct stat status;
    CLEANUP_CLOSE int fd = shm_file_open(file->directory->fd, shm_name(file->id, true).text, &status);
    return fd >= 0 && !shm_file_is_live(fd);
}

/* A listing can miss a file while others are renamed, and a file that came back would be counted again. */
static bool has_vanished(const struct shm_file *file) {
    struct stat status;
    return file->listing != scan.listing &&
           fstatat(file->directory->fd, shm_name(file->id, true).text, &status, AT_SYMLINK_NOFOLLOW) < 0;
}

static void assign(struct shm_file *file, struct shm_worker *worker, bool predates) {
    file->worker = worker;
    scan.any_assigned = true;
    file->predates = predates && file->id.created_ns < worker->opened_ns;
    file->dead_ns = 0;
    file->directory->references++;
    DL_APPEND(worker->files, file);
}

/* Anyone can write a file that names any process, so the file must belong to a fitting user or hold the
 * secret of `run`. Under `watch`, the file of an unknown process goes to the worker of its nearest known
 * ancestor only after the process has ended. Until then, the tracker may still give the process to another
 * worker. */
static void find_worker(struct shm_file *file) {
    for (size_t i = 0; scan.launched && i < SHM_MARKS; i++)
        if (file->lineage.marks[i] == scan.secret)
            return assign(file, scan.launched, false);

    for (size_t i = 0; i < SHM_LINEAGE_KEYS && file->lineage.keys[i]; i++) {
        struct shm_owner *owner = shm_owner_find(file->lineage.keys[i], file->id.created_ns);
        if (!owner)
            continue;
        file->names_owner = true;
        if (shm_owner_accepts_user(owner, file->user) && (i == 0 || scan.launched || has_died(file)))
            assign(file, owner->worker, owner->predates);
        return;
    }
}

void shm_scan_discard(struct shm_file *file) {
    assert(file);
    bool overdue = clock_monotonic_ns() - file->dead_ns > GRACE_NS;
    if (!file->vanished && !file->newer &&
        (overdue || !shm_file_is_wanted(file->directory->fd, &file->lineage)))
        file->vanished = unlinkat(file->directory->fd, shm_name(file->id, true).text, 0) == 0;
}

/* Workers remove the abandoned files that no agent wants. We must remove those that our own locks cover. */
static void clean_unassigned(struct shm_file *file) {
    if (file->dead_ns)
        shm_scan_discard(file);
    else if ((file->names_owner || !file->directory->own) && has_died(file))
        file->dead_ns = clock_monotonic_ns();
}

static void refresh_directory(struct shm_path *directory, bool clean) {
    scan.listing++;
    bool listed =
        shm_path_changed(directory) && shm_list_files(directory->fd, add_listed_file, directory) == 0;
    struct shm_file *file, *next;
    HASH_ITER (in_directory, directory->files, file, next) {
        file->vanished |= listed && has_vanished(file);
        if (!file->worker && !file->vanished)
            find_worker(file);
        if (clean && !file->worker)
            clean_unassigned(file);
        else if (clean && file->dead_ns)
            shm_scan_discard(file);
        if (!file->worker && (file->vanished || directory->references == 0))
            file_free(file);
    }
}

void shm_scan_refresh_directory(struct shm_path *directory) {
    assert(directory);
    refresh_directory(directory, false);
}

bool shm_scan_refresh(void) {
    int64_t now_ns = clock_monotonic_ns();
    bool clean = now_ns - scan.cleaned_ns > GRACE_NS / 4;
    if (clean)
        scan.cleaned_ns = now_ns;

    shm_roots_refresh();
    struct shm_path *directory, *next;
    DL_FOREACH_SAFE (shm_paths, directory, next) {
        refresh_directory(directory, clean);
        if (directory->references == 0 && !directory->files)
            shm_path_close(directory);
    }
    return TAKE_VALUE(scan.any_assigned, false);
}

void shm_scan_new_owner(const struct shm_owner *owner) {
    assert(owner);
    for (struct shm_file *file = first_with_key(owner->key); file; file = file->same_key)
        if (!file->worker && !file->vanished)
            find_worker(file);
}

struct shm_owner *shm_scan_writer(const struct shm_file *file) {
    assert(file);
    return shm_owner_find(file->id.key, file->id.created_ns);
}

void shm_scan_keep(const struct shm_file *file) {
    assert(file);
    struct shm_owner *writer = shm_scan_writer(file);
    if (!writer || !file->directory->own)
        return;
    for (size_t i = 0; i < SHM_LINEAGE_KEYS && file->lineage.keys[i]; i++) {
        const struct shm_owner *owner = shm_owner_find(file->lineage.keys[i], UINT64_MAX);
        if (owner && owner->locked && !owner->gone && owner->worker == file->worker)
            return;
    }
    shm_owner_lock(writer);
}

void shm_scan_release(struct shm_file *file) {
    assert(file);
    DL_DELETE(file->worker->files, file);
    file->worker = NULL;
    file->directory->references--;
    shm_content_done(&file->use.content);
    free(file->use.fault);
    file->use = (struct shm_use){0};
    if (file->vanished)
        file_free(file);
}
