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

/* A number that these hand out is still remembered if it was closed without libc, as by ctypes. */
#define MAKES(name, first, second, parameters, arguments) \
    WRAPPER(int, name, parameters) { \
        int result = NEXT(name) arguments; \
        if (result >= 0) { \
            descriptors_forget((unsigned)(first), (unsigned)(first)); \
            descriptors_forget((unsigned)(second), (unsigned)(second)); \
        } \
        return result; \
    }

#define MAKES_ONE(name, parameters, arguments) MAKES(name, result, result, parameters, arguments)
#define MAKES_TWO(name, parameters, arguments) MAKES(name, ret[0], ret[1], parameters, arguments)

#define MOVES(name, parameters, arguments) \
    WRAPPER(int, name, parameters) { \
        int result = NEXT(name) arguments; \
        paths_forget(); \
        return result; \
    }

/* glibc's _IO_IS_FILEBUF. Other streams, such as those of open_memstream, never set their descriptor. */
#define STREAM_HAS_FILE 0x2000

static int stream_fd(const FILE *stream) {
    return stream && stream->_flags & STREAM_HAS_FILE ? stream->_fileno : -1;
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

MAKES_ONE(dup, (int fd), (fd))
MAKES_ONE(socket, (int family, int type, int protocol), (family, type, protocol))
MAKES_ONE(accept, (int fd, void *peer, void *peer_size), (fd, peer, peer_size))
MAKES_ONE(accept4, (int fd, void *peer, void *peer_size, int flags), (fd, peer, peer_size, flags))
MAKES_TWO(pipe, (int *ret), (ret))
MAKES_TWO(pipe2, (int *ret, int flags), (ret, flags))
MAKES_TWO(socketpair, (int family, int type, int protocol, int *ret), (family, type, protocol, ret))

MOVES(chdir, (const char *path), (path))
MOVES(fchdir, (int fd), (fd))
MOVES(chroot, (const char *path), (path))
MOVES(setns, (int fd, int kind), (fd, kind))
// clang-format on
