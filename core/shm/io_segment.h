/* The I/O segment: where the library that `run --trace-fs` preloads (worker/libc) keeps its counts. One
 * System V segment serves a worker's whole tree. A process adds to it after each call, so nothing is left to
 * flush when the process calls exec, calls _exit or is killed.
 *
 *   header     the format, and a random token
 *   schemes    row 0 "unknown"   1 "pipe"   2 "socket"   3 "device"   4 "ext4"   5 "nfs4" ...
 *   named      the mount points that --scheme names, and their rows
 *   mounts     the row of each mount that some process has looked up
 *   programs   what was started, and whether the library arrived in it
 *   stripes    CPU 0: [cell of row 0] [cell of row 1] ...    CPU 1: [cell of row 0] ...
 *
 * For example, `cat /mnt/data/in` on CPU 1 reads 100 bytes.
 *  1. The library asks the kernel for the descriptor's mount, which is not in `mounts` yet.
 *  2. It finds "nfs4" for that mount in /proc/self/mountinfo, takes row 5 for the name, and adds the mount to
 *     `mounts`. No other process of the tree has to do that again.
 *  3. It adds 100 bytes, one operation and the call's time to the cell of row 5 in stripe 1.
 *  4. The agent sums row 5 over the stripes.
 *
 * It is a segment and not a file for three reasons. The agent marks it as removed at once, and Linux lets
 * processes attach to it until the last has gone, so it is never left behind. Nobody can shorten it, which
 * would kill the workers with SIGBUS. And a process needs neither a path nor a descriptor to reach it.
 *
 * Any process of the worker can write anything here. Numbers are in the host's byte order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define IO_SEGMENT_MAGIC UINT64_C(0x53464f49594c5450) /* "PTLYIOFS" */
#define IO_SEGMENT_FORMAT 1

/* "ID:TOKEN", in decimal. On another host, or in another IPC namespace, the id may be someone else's. */
#define IO_SEGMENT_VARIABLE "PROCTALLY_IO_SEGMENT"

/* How the library's entry in LD_PRELOAD ends. The loader puts the kind of process in place of $PLATFORM, so a
 * 32-bit program gets an empty library of its own size, and not a complaint on its stderr. */
#define IO_LIBRARY_NAME "libproctally-io.so"
#define IO_LIBRARY_ENTRY "/$PLATFORM/" IO_LIBRARY_NAME

enum {
    IO_ROWS = 128,
    IO_NAMED_MAX = 256,
    IO_MOUNTS = 2048,
    IO_PROGRAMS = 1024,
    IO_PROGRAM_PROBES = 32,
    IO_STRIPES_MAX = 256,
};

enum io_fixed_row {
    IO_ROW_UNKNOWN,
    IO_ROW_PIPE,
    IO_ROW_SOCKET,
    IO_ROW_DEVICE,
    IO_FIXED_ROWS,
};

enum io_kind {
    IO_READ,
    IO_WRITE,
    IO_METADATA,
    IO_MAPPED,
    IO_KINDS,
};

struct io_cell {
    struct io_count {
        uint64_t bytes, ops, ticks;
    } of[IO_KINDS];

    /* The part of the reads and the writes that /proc/PID/io leaves out: send, recv and splice. */
    struct {
        uint64_t bytes, ops;
    } beyond_totals[2];
};

/* Why a program that has the library still does I/O that the library cannot see. */
enum io_gap {
    IO_GAP_GO = 1 << 0,
    IO_GAP_STDIO = 1 << 1,
    IO_GAP_SANDBOX = 1 << 2,
    IO_GAP_ASYNC = 1 << 3, /* io_uring or AIO, which the kernel's totals lack too */
};

struct io_program {
    uint64_t hash; /* of the name; 0 for a free entry */
    uint64_t started, loaded;
    uint32_t gaps;
    char name[36];
};

struct io_segment {
    uint64_t magic, format, token;
    uint32_t row_count; /* how many were asked for, so it may pass IO_ROWS */
    uint32_t named_count;

    struct io_scheme {
        uint32_t ready; /* set once the name is whole. Two rows may have one name. */
        char name[92];
    } schemes[IO_ROWS];

    /* Entries of these two are a hash whose low byte is replaced by the row. */
    uint64_t named[IO_NAMED_MAX], mounts[IO_MOUNTS];

    _Alignas(64) struct io_program programs[IO_PROGRAMS];

    /* As many as the segment's size has room for: a power of two. */
    _Alignas(4096) struct io_cell stripes[][IO_ROWS];
};

_Static_assert(sizeof(struct io_cell) == 128 && sizeof(struct io_segment) == 98304, "format 1 is fixed");

#define IO_ROW_MASK UINT64_C(0xff)
#define IO_HASH_SEED UINT64_C(0xcbf29ce484222325)

static inline uint64_t io_hash_add(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t io_hash_text(const char *text) {
    uint64_t hash = IO_HASH_SEED;
    for (; *text; text++)
        hash = io_hash_add(hash, (unsigned char)*text);
    return hash;
}

/* The processor's own counter, which costs a third of clock_gettime and which no other preloaded library can
 * fake. The agent works out its rate. */
static inline uint64_t io_ticks(void) {
    uint64_t ticks = 0;
#if defined(__x86_64__)
    ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
    return ticks;
}

/* Finds or adds the entry for a path's last name. NULL if there is no room. */
static inline struct io_program *io_program_find(struct io_segment *segment, const char *path) {
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' ? path + 1 : name;
    uint64_t hash = io_hash_text(name) | UINT64_C(1) << 63;
    for (size_t probe = 0; probe < IO_PROGRAM_PROBES; probe++) {
        struct io_program *program = &segment->programs[(hash + probe) % IO_PROGRAMS];
        uint64_t present = 0;
        if (__atomic_compare_exchange_n(&program->hash, &present, hash, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            for (size_t i = 0; name[i] && i < sizeof(program->name) - 1; i++)
                program->name[i] = name[i];
        if (present == 0 || present == hash)
            return program;
    }
    return NULL;
}
