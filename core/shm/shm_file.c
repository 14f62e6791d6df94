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

uint64_t page_own_key(void) {
    struct stat status;
    return page_key(stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0, getpid());
}

/* printf is not safe in the child of a threaded process. */
static char *put_number(char *at, uint64_t number) {
    for (int shift = 60; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    *at++ = '.';
    return at;
}

struct page_name page_name(struct page_id id, bool whole) {
    struct page_name name = {PREFIX};
    memcpy(put_number(put_number(name.text + KEY_AT, id.key), id.created_ns), whole ? "page" : "init", 5);
    return name;
}

static bool visit_if_page(const char *name, page_visitor *visit, void *context) {
    if (strncmp(name, PREFIX, KEY_AT) != 0 || strlen(name) <= CREATED_AT)
        return true;
    struct page_id id = {strtoull(name + KEY_AT, NULL, 16), strtoull(name + CREATED_AT, NULL, 16)};
    bool whole = strcmp(name, page_name(id, true).text) == 0;
    return (!whole && strcmp(name, page_name(id, false).text) != 0) || visit(context, id, whole);
}

int page_list(int directory_fd, page_visitor *visit, void *context) {
    if (lseek(directory_fd, 0, SEEK_SET) < 0)
        return -errno;
    _Alignas(struct dirent64) char entries[4096];
    long length;
    while ((length = syscall(SYS_getdents64, directory_fd, entries, sizeof(entries))) > 0)
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (!visit_if_page(entry->d_name, visit, context))
                return 0;
            at += entry->d_reclen;
        }
    return length < 0 ? -errno : 0;
}

static bool is_plain(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_nlink <= 1;
}

int page_open(int directory_fd, const char *name, struct stat *ret_status) {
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

int page_read_header(int fd, struct page_header *ret) {
    *ret = (struct page_header){0};
    ssize_t length = pread(fd, ret, sizeof(*ret), 0);
    if (length < 0)
        return -errno;
    if (memcmp(ret->magic, PAGE_MAGIC, sizeof(ret->magic)) != 0)
        return -EBADMSG;
    if (ret->format > PAGE_FORMAT)
        return -EPROTONOSUPPORT;
    ret->complaint[sizeof(ret->complaint) - 1] = '\0';
    bool sound = length == sizeof(*ret) && ret->format == PAGE_FORMAT &&
                 ret->records_bytes <= PAGE_RECORDS_BYTES && ret->cells_bytes <= PAGE_CELLS_BYTES &&
                 ret->blocks <= PAGE_BLOCKS_MAX;
    return sound ? 0 : -EBADMSG;
}

int page_lock(int fd, short type, uint64_t start, uint64_t length) {
    struct flock lock = {.l_type = type, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

/* Would another's lock on this byte refuse one of `type`? */
static bool is_locked(int fd, short type, uint64_t byte) {
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool page_is_live(int fd) {
    return is_locked(fd, F_RDLCK, 0);
}

bool page_writer_exists(uint64_t key, uint64_t own_key) {
    bool neighbour = key != own_key && key >> PAGE_PID_BITS == own_key >> PAGE_PID_BITS;
    return neighbour && (kill(page_key_pid(key), 0) == 0 || errno == EPERM);
}

static bool any_locked(int directory_fd, const uint64_t *keys, size_t count) {
    for (size_t i = 0; i < count && keys[i]; i++)
        if (is_locked(directory_fd, F_WRLCK, keys[i]))
            return true;
    return false;
}

bool page_is_wanted(int directory_fd, const struct page_kin *kin) {
    return any_locked(directory_fd, kin->marks, PAGE_MARKS) ||
           any_locked(directory_fd, kin->lineage, PAGE_LINEAGE);
}

struct sweep {
    int directory_fd;
    uint64_t own_key;
    unsigned patience;
};

static int64_t age_seconds(struct page_id id) {
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec - (int64_t)(id.created_ns / NS_PER_SECOND);
}

static bool is_litter(int directory_fd, int fd, struct page_id id) {
    /* The writer locks before it writes the header, so the header is read first. */
    struct page_header header;
    int r = page_read_header(fd, &header);
    if (page_is_live(fd))
        return false;
    if (r == -EBADMSG)
        return age_seconds(id) > UNFINISHED_SECONDS;
    return r == 0 && !page_is_wanted(directory_fd, &header.kin);
}

static bool sweep_one(void *context, struct page_id id, bool whole) {
    struct sweep *sweep = context;
    if (page_writer_exists(id.key, sweep->own_key))
        return true;

    struct page_name name = page_name(id, whole);
    struct stat status = {0};
    int fd = page_open(sweep->directory_fd, name.text, &status);
    if (fd < 0)
        return true;
    if (is_litter(sweep->directory_fd, fd, id))
        unlinkat(sweep->directory_fd, name.text, 0);
    else
        sweep->patience--;
    close(fd);
    return sweep->patience > 0;
}

void page_sweep(int directory_fd, unsigned patience) {
    page_list(directory_fd, sweep_one, &(struct sweep){directory_fd, page_own_key(), patience});
}
