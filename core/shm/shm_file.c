#include "core/shm/shm_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "proctally."
#define KEY_AT (sizeof(PREFIX) - 1)
#define CREATED_AT (KEY_AT + 17)

/* A file with no header is given this long to get one. */
#define UNFINISHED_SECONDS 60
#define NS_PER_SECOND 1000000000

uint64_t shm_own_key(void) {
    struct stat status;
    return shm_key(stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0, getpid());
}

/* printf is not safe in the child of a threaded process. */
static char *put_number(char *at, uint64_t number) {
    for (int shift = 60; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    *at++ = '.';
    return at;
}

struct shm_name shm_name(struct shm_id id, bool whole) {
    struct shm_name name = {PREFIX};
    memcpy(put_number(put_number(name.text + KEY_AT, id.key), id.created_ns), whole ? "page" : "init", 5);
    return name;
}

static bool visit_if_shared_file(const char *name, shm_visitor *visit, void *context) {
    if (strncmp(name, PREFIX, KEY_AT) != 0 || strlen(name) <= CREATED_AT)
        return true;
    struct shm_id id = {strtoull(name + KEY_AT, NULL, 16), strtoull(name + CREATED_AT, NULL, 16)};
    bool whole = strcmp(name, shm_name(id, true).text) == 0;
    return (!whole && strcmp(name, shm_name(id, false).text) != 0) || visit(context, id, whole);
}

int shm_list_files(int directory_fd, shm_visitor *visit, void *context) {
    if (lseek(directory_fd, 0, SEEK_SET) < 0)
        return -errno;
    _Alignas(struct dirent64) char entries[4096];
    long length;
    while ((length = syscall(SYS_getdents64, directory_fd, entries, sizeof(entries))) > 0)
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (!visit_if_shared_file(entry->d_name, visit, context))
                return 0;
            at += entry->d_reclen;
        }
    return length < 0 ? -errno : 0;
}

static bool is_plain(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_nlink <= 1;
}

int shm_file_open(int directory_fd, const char *name, struct stat *ret_status) {
    /* Merely opening a device can have effects, so look first. */
    if (fstatat(directory_fd, name, ret_status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (!is_plain(ret_status))
        return -EBADMSG;
    int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    if (fstat(fd, ret_status) == 0 && is_plain(ret_status))
        return fd;
    close(fd);
    return -EBADMSG;
}

int shm_read_header(int fd, struct shm_header *ret) {
    *ret = (struct shm_header){0};
    ssize_t length = pread(fd, ret, sizeof(*ret), 0);
    if (length < 0)
        return -errno;
    if (memcmp(ret->magic, SHM_MAGIC, sizeof(ret->magic)) != 0)
        return -EBADMSG;
    if (ret->format > SHM_FORMAT)
        return -EPROTONOSUPPORT;
    ret->complaint[sizeof(ret->complaint) - 1] = '\0';
    bool sound = length == sizeof(*ret) && ret->format == SHM_FORMAT &&
                 ret->records_bytes <= SHM_RECORDS_BYTES && ret->cells_bytes <= SHM_CELLS_BYTES &&
                 ret->blocks <= SHM_BLOCKS_MAX;
    return sound ? 0 : -EBADMSG;
}

int shm_lock(int fd, short type, uint64_t start, uint64_t length) {
    struct flock lock = {.l_type = type, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

/* Would another's lock on this byte refuse one of `type`? */
static bool is_locked(int fd, short type, uint64_t byte) {
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool shm_file_is_live(int fd) {
    return is_locked(fd, F_RDLCK, 0);
}

bool shm_writer_exists(uint64_t key, uint64_t own_key) {
    bool neighbour = key != own_key && key >> SHM_PID_BITS == own_key >> SHM_PID_BITS;
    return neighbour && (kill(shm_key_pid(key), 0) == 0 || errno == EPERM);
}

static bool any_locked(int directory_fd, const uint64_t *keys, size_t count) {
    for (size_t i = 0; i < count && keys[i]; i++)
        if (is_locked(directory_fd, F_WRLCK, keys[i]))
            return true;
    return false;
}

bool shm_file_is_wanted(int directory_fd, const struct shm_lineage *lineage) {
    return any_locked(directory_fd, lineage->marks, SHM_MARKS) ||
           any_locked(directory_fd, lineage->keys, SHM_LINEAGE_KEYS);
}

struct sweep {
    int directory_fd;
    uint64_t own_key;
    unsigned misses_max;
};

static int64_t age_seconds(struct shm_id id) {
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec - (int64_t)(id.created_ns / NS_PER_SECOND);
}

static bool is_abandoned(int directory_fd, int fd, struct shm_id id) {
    /* The writer locks before it writes the header, so the header is read first. */
    struct shm_header header;
    int r = shm_read_header(fd, &header);
    if (shm_file_is_live(fd))
        return false;
    if (r == -EBADMSG)
        return age_seconds(id) > UNFINISHED_SECONDS;
    return r == 0 && !shm_file_is_wanted(directory_fd, &header.lineage);
}

static bool sweep_one(void *context, struct shm_id id, bool whole) {
    struct sweep *sweep = context;
    if (shm_writer_exists(id.key, sweep->own_key))
        return true;

    struct shm_name name = shm_name(id, whole);
    struct stat status = {0};
    int fd = shm_file_open(sweep->directory_fd, name.text, &status);
    if (fd < 0)
        return true;
    if (is_abandoned(sweep->directory_fd, fd, id))
        unlinkat(sweep->directory_fd, name.text, 0);
    else
        sweep->misses_max--;
    close(fd);
    return sweep->misses_max > 0;
}

void shm_remove_abandoned(int directory_fd, unsigned misses_max) {
    shm_list_files(directory_fd, sweep_one, &(struct sweep){directory_fd, shm_own_key(), misses_max});
}
