/* The calls that open, stat, list, make, rename and delete. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/paths.h"
#include "worker/libc/wrap.h"

/* `ending` is a statement that may use `call` and `result`. */
#define TIMED(type, name, parameters, arguments, ending) \
    WRAPPER(type, name, parameters) { \
        struct call call = call_begin(IO_ROW_UNKNOWN); \
        __auto_type result = NEXT(name) arguments; \
        ending; \
        return result; \
    }

#define ON_PATH(name, parameters, arguments) \
    TIMED(int, name, parameters, arguments, call_end_on_path(call, AT_FDCWD, path, result < 0))
#define ON_PATH_AT(name, parameters, arguments) \
    TIMED(int, name, parameters, arguments, call_end_on_path(call, at, path, result < 0))
#define READ_LINK(name, at, parameters, arguments) \
    TIMED(ssize_t, name, parameters, arguments, \
          call_end_on_path(call, at, path, result < 0 && (errno != EINVAL || (int)size <= 0)))
#define OPEN_FIXED(name, at, parameters, arguments) \
    TIMED(int, name, parameters, arguments, call_end_open(call, at, path, result))
#define OPEN_STREAM(name) \
    TIMED(FILE *, name, (const char *path, const char *mode), (path, mode), \
          call_end_open(call, AT_FDCWD, path, result ? result->_fileno : -1))

/* Only the calls that make a file have a mode. */
#define OPEN(name, at, parameters, arguments) \
    WRAPPER(int, name, parameters) { \
        va_list rest; \
        va_start(rest, flags); \
        int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
        va_end(rest); \
        struct call call = call_begin(IO_ROW_UNKNOWN); \
        int result = NEXT(name) arguments; \
        call_end_open(call, at, path, result); \
        return result; \
    }

#define ON_DESCRIPTOR(type, name, descriptor, ops, parameters, arguments) \
    WRAPPER(type, name, parameters) { \
        struct call call = call_begin_on(descriptor); \
        __auto_type result = NEXT(name) arguments; \
        call_end_metadata(call, ops); \
        return result; \
    }

/* Each of these has a twin whose name ends in 64. Programs built before glibc 2.33 call the __xstat forms. */
#define WITH_TWIN(suffix) \
    OPEN(open##suffix, AT_FDCWD, (const char *path, int flags, ...), (path, flags, mode)) \
    OPEN(openat##suffix, at, (int at, const char *path, int flags, ...), (at, path, flags, mode)) \
    OPEN_FIXED(__open##suffix##_2, AT_FDCWD, (const char *path, int flags), (path, flags)) \
    OPEN_FIXED(__openat##suffix##_2, at, (int at, const char *path, int flags), (at, path, flags)) \
    OPEN_FIXED(creat##suffix, AT_FDCWD, (const char *path, mode_t mode), (path, mode)) \
    OPEN_FIXED(mkstemp##suffix, AT_FDCWD, (char *path), (path)) \
    OPEN_FIXED(mkostemp##suffix, AT_FDCWD, (char *path, int flags), (path, flags)) \
    OPEN_STREAM(fopen##suffix) \
    ON_PATH(stat##suffix, (const char *path, void *ret), (path, ret)) \
    ON_PATH(lstat##suffix, (const char *path, void *ret), (path, ret)) \
    ON_PATH(__xstat##suffix, (int version, const char *path, void *ret), (version, path, ret)) \
    ON_PATH(__lxstat##suffix, (int version, const char *path, void *ret), (version, path, ret)) \
    ON_PATH_AT(fstatat##suffix, (int at, const char *path, void *ret, int flags), (at, path, ret, flags)) \
    ON_PATH_AT(__fxstatat##suffix, (int version, int at, const char *path, void *ret, int flags), \
               (version, at, path, ret, flags)) \
    ON_DESCRIPTOR(int, fstat##suffix, fd, 1, (int fd, void *ret), (fd, ret)) \
    ON_DESCRIPTOR(int, __fxstat##suffix, fd, 1, (int version, int fd, void *ret), (version, fd, ret)) \
    ON_PATH(scandir##suffix, (const char *path, void *ret, void *filter, void *order), \
            (path, ret, filter, order)) \
    ON_DESCRIPTOR(void *, readdir##suffix, dirfd(folder), 0, (DIR * folder), (folder))

// clang-format off
WITH_TWIN()
WITH_TWIN(64)

ON_PATH_AT(statx, (int at, const char *path, int flags, unsigned mask, void *ret), (at, path, flags, mask, ret))
ON_PATH(access, (const char *path, int mode), (path, mode))
ON_PATH(eaccess, (const char *path, int mode), (path, mode))
ON_PATH(euidaccess, (const char *path, int mode), (path, mode))
ON_PATH_AT(faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
READ_LINK(readlink, AT_FDCWD, (const char *path, char *ret, size_t size), (path, ret, size))
READ_LINK(readlinkat, at, (int at, const char *path, char *ret, size_t size), (at, path, ret, size))

/* A listing is one operation, and its time includes that of reading the entries. */
TIMED(DIR *, opendir, (const char *path), (path), call_end_open(call, AT_FDCWD, path, result ? dirfd(result) : -1))
ON_DESCRIPTOR(ssize_t, getdents64, fd, 0, (int fd, void *ret, size_t size), (fd, ret, size))

ON_PATH(mkdir, (const char *path, mode_t mode), (path, mode))
ON_PATH_AT(mkdirat, (int at, const char *path, mode_t mode), (at, path, mode))
ON_PATH(link, (const char *old, const char *path), (old, path))
ON_PATH_AT(linkat, (int old_at, const char *old, int at, const char *path, int flags), (old_at, old, at, path, flags))
ON_PATH(symlink, (const char *target, const char *path), (target, path))
ON_PATH_AT(symlinkat, (const char *target, int at, const char *path), (target, at, path))
ON_PATH(rename, (const char *path, const char *to), (path, to))
ON_PATH_AT(renameat, (int at, const char *path, int to_at, const char *to), (at, path, to_at, to))
ON_PATH_AT(renameat2, (int at, const char *path, int to_at, const char *to, unsigned flags),
           (at, path, to_at, to, flags))
ON_PATH(unlink, (const char *path), (path))
ON_PATH_AT(unlinkat, (int at, const char *path, int flags), (at, path, flags))
ON_PATH(rmdir, (const char *path), (path))
ON_PATH(remove, (const char *path), (path))
// clang-format on
