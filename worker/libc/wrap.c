/* An older glibc lacks some functions that this library exports. A program that probes for one with dlsym, as
 * Java does for fstatat64, then finds the wrapper, so the wrapper has to work. */
#include "worker/libc/wrap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "worker/libc/text.h"

static int own_fstatat(int at, const char *path, void *ret, int flags) {
    return (int)SYSTEM_CALL(SYS_newfstatat, at, path, ret, flags);
}

static int own_stat(const char *path, void *ret) {
    return own_fstatat(AT_FDCWD, path, ret, 0);
}

static int own_lstat(const char *path, void *ret) {
    return own_fstatat(AT_FDCWD, path, ret, AT_SYMLINK_NOFOLLOW);
}

static int own_fstat(int fd, void *ret) {
    return (int)SYSTEM_CALL(SYS_fstat, fd, ret);
}

static long own_getdents(int fd, void *ret, size_t size) {
    return SYSTEM_CALL(SYS_getdents64, fd, ret, size);
}

static void own_closefrom(int first) {
    struct rlimit limit;
    if (SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0)
        for (rlim_t fd = first > 0 ? (rlim_t)first : 0; fd < limit.rlim_cur; fd++)
            SYSTEM_CALL(SYS_close, fd);
}

/* The others are calls that an old kernel lacks too, so their callers are ready for this. */
static long fail_as_missing(void) {
    errno = ENOSYS;
    return -1;
}

static const struct {
    char name[16];
    void *function;
} substitutes[] = {
    {"stat", own_stat},           {"stat64", own_stat},       {"lstat", own_lstat},
    {"lstat64", own_lstat},       {"fstat", own_fstat},       {"fstat64", own_fstat},
    {"fstatat", own_fstatat},     {"fstatat64", own_fstatat}, {"getdents64", own_getdents},
    {"closefrom", own_closefrom},
};

void *wrap_find_next(const char *name) {
    void *next = symbols_next(name);
    for (size_t i = 0; !next && i < sizeof(substitutes) / sizeof(substitutes[0]); i++)
        if (same_text(name, substitutes[i].name))
            next = substitutes[i].function;
    return next ?: (void *)fail_as_missing;
}
