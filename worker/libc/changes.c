/* The calls after which a descriptor or a path may mean another file. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/paths.h"
#include "worker/libc/wrap.h"

#define CLOSES(type, name, first, last, parameters, arguments) \
    WRAPPER(type, name, parameters) { \
        unsigned from = (unsigned)(first), to = (unsigned)(last); \
        descriptors_forget(from, to); \
        __auto_type result = NEXT(name) arguments; \
        descriptors_forget(from, to); \
        return result; \
    }

#define CLOSES_ONE(type, name, fd, parameters, arguments) CLOSES(type, name, fd, fd, parameters, arguments)

#define MOVES(name, parameters, arguments) \
    WRAPPER(int, name, parameters) { \
        int result = NEXT(name) arguments; \
        paths_forget(); \
        return result; \
    }

static int stream_fd(const FILE *stream) {
    return stream ? stream->_fileno : -1;
}

WRAPPER(void, closefrom, (int first)) {
    unsigned from = first > 0 ? (unsigned)first : 0;
    descriptors_forget(from, UINT_MAX);
    NEXT(closefrom)(first);
    descriptors_forget(from, UINT_MAX);
}

// clang-format off
CLOSES_ONE(int, close, fd, (int fd), (fd))
CLOSES_ONE(int, __close, fd, (int fd), (fd))
CLOSES_ONE(int, dup2, fd, (int old, int fd), (old, fd))
CLOSES_ONE(int, dup3, fd, (int old, int fd, int flags), (old, fd, flags))
CLOSES(int, close_range, first, last, (unsigned first, unsigned last, int flags), (first, last, flags))

/* These close descriptors from within libc. */
CLOSES_ONE(int, closedir, folder ? dirfd(folder) : -1, (DIR *folder), (folder))
CLOSES_ONE(int, fclose, stream_fd(stream), (FILE *stream), (stream))
CLOSES_ONE(int, pclose, stream_fd(stream), (FILE *stream), (stream))
CLOSES_ONE(FILE *, freopen, stream_fd(stream), (const char *path, const char *mode, FILE *stream),
           (path, mode, stream))
CLOSES_ONE(FILE *, freopen64, stream_fd(stream), (const char *path, const char *mode, FILE *stream),
           (path, mode, stream))

MOVES(chdir, (const char *path), (path))
MOVES(fchdir, (int fd), (fd))
MOVES(chroot, (const char *path), (path))
MOVES(setns, (int fd, int kind), (fd, kind))
// clang-format on
