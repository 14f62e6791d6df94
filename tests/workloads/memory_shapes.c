/* memory_shapes VERB MIB [HOLD_MS [FILE]]
 *
 * A worker whose footprint is known by arithmetic. It builds a shape, prints "ready", and holds the shape for
 * HOLD_MS. If HOLD_MS is missing or "-", it holds until a line arrives on stdin, or stdin ends. A pool is
 * four forked children. The footprints leave out each process's stack and libraries, about 0.1 MiB.
 *
 *   VERB          FOOTPRINT  SHAPE
 *   single        MIB        one process writes anonymous memory
 *   readers       MIB        the same, then a pool reads all of it
 *   writers       5 * MIB    the same, then each child of a pool writes all of it
 *   vfork         MIB        the same, then a vfork child holds before it calls exec
 *   swapped       MIB        the same, then half of it is paged out; the host must have swap
 *   spike         MIB        holds, writes anonymous memory, unmaps it at once, and holds again
 *   huge          MIB        one process writes hugetlb pages; the host must have reserved them
 *   huge-readers  MIB        the same, then a pool reads all of it
 *   transparent   MIB        one process writes a byte in every 2 MiB; the host must give transparent huge
 * pages posix         MIB        one process writes POSIX shared memory, then a pool reads all of it sysv MIB
 * the same with System V shared memory tmpfs-open    MIB        FILE is written with write(2), and stays open
 *   tmpfs-closed  MIB        the same, but FILE is closed
 *   mapped        0          FILE is mapped, and a pool reads all of it, for MIB of resident file pages
 *   stream        0          FILE is written, then read back, 64 KiB at a time
 *
 * FILE is made here and removed at the end. Its default is in /dev/shm for the tmpfs verbs, and in the
 * current folder, which must be on a disk, for the last two. `mapped` uses a FILE that exists as it is, and
 * keeps it. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POOL_SIZE = 4,
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
    BLOCK_BYTES = 65536
};

static size_t size_bytes;
static int hold_ms = -1;
static char path[PATH_MAX];
static char block[BLOCK_BYTES];

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

static void hold(void) {
    require(write(STDOUT_FILENO, "ready\n", 6) == 6, "stdout");
    if (hold_ms >= 0) {
        poll(NULL, 0, hold_ms);
        return;
    }
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
        continue;
}

static void write_pages(volatile char *memory) {
    for (size_t offset = 0; offset < size_bytes; offset += PAGE_BYTES)
        memory[offset] = 1;
}

static void read_pages(volatile char *memory) {
    for (size_t offset = 0; offset < size_bytes; offset += PAGE_BYTES)
        (void)memory[offset];
}

static char *map_and_write(int flags, int fd) {
    char *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    require(memory != MAP_FAILED, "mmap");
    write_pages(memory);
    return memory;
}

static char *anonymous_memory(void) {
    return map_and_write(MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void reap(pid_t child) {
    int status;
    require(waitpid(child, &status, 0) == child, "waitpid");
    if (status != 0) {
        fprintf(stderr, "a child ended with wait status %d\n", status);
        _exit(1);
    }
}

/* Holds once every child has visited the memory. Each pipe signals by its end, so a killed child blocks
 * nobody. */
static void hold_with_pool(void (*visit)(volatile char *), char *memory) {
    int visited[2], released[2];
    char byte;
    pid_t children[POOL_SIZE];
    require(pipe(visited) == 0 && pipe(released) == 0, "pipe");
    for (int i = 0; i < POOL_SIZE; i++) {
        children[i] = fork();
        require(children[i] >= 0, "fork");
        if (children[i] == 0) {
            close(released[1]);
            visit(memory);
            close(visited[1]);
            _exit(read(released[0], &byte, 1) != 0);
        }
    }
    close(visited[1]);
    require(read(visited[0], &byte, 1) == 0, "read");
    hold();
    close(released[1]);
    for (int i = 0; i < POOL_SIZE; i++)
        reap(children[i]);
}

/* Returns the file, open. `folder` is where it goes if no FILE was given. */
static int write_file(const char *folder) {
    if (!*path)
        snprintf(path, sizeof path, "%s/memory_shapes.%d", folder, getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    require(fd >= 0, path);
    memset(block, 1, sizeof block);
    for (size_t written = 0; written < size_bytes; written += sizeof block)
        require(write(fd, block, sizeof block) == sizeof block, path);
    return fd;
}

static void shape_single(void) {
    anonymous_memory();
    hold();
}

static void shape_readers(void) {
    hold_with_pool(read_pages, anonymous_memory());
}

static void shape_writers(void) {
    hold_with_pool(write_pages, anonymous_memory());
}

static int hold_then_exec(void *unused) {
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hold();
    execlp("true", "true", NULL);
    _exit(127);
}

/* These are vfork's flags. With a stack of its own, the child may call functions. */
static void shape_vfork(void) {
    static _Alignas(16) char stack[65536];
    anonymous_memory();
    pid_t child = clone(hold_then_exec, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    require(child > 0, "clone");
    reap(child);
}

static void shape_swapped(void) {
    require(madvise(anonymous_memory(), size_bytes / 2, MADV_PAGEOUT) == 0, "madvise");
    hold();
}

static void shape_spike(void) {
    hold();
    munmap(anonymous_memory(), size_bytes);
    hold();
}

static void shape_huge(void) {
    map_and_write(MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1);
    hold();
}

static void shape_huge_readers(void) {
    hold_with_pool(read_pages, map_and_write(MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1));
}

static void shape_transparent(void) {
    volatile char *memory = aligned_alloc(HUGE_PAGE_BYTES, size_bytes);
    require(memory && madvise((void *)memory, size_bytes, MADV_HUGEPAGE) == 0, "madvise");
    for (size_t offset = 0; offset < size_bytes; offset += HUGE_PAGE_BYTES)
        memory[offset] = 1;
    hold();
    free((void *)memory);
}

static void shape_posix(void) {
    char name[32];
    snprintf(name, sizeof name, "/memory_shapes.%d", getpid());
    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    require(fd >= 0 && shm_unlink(name) == 0 && ftruncate(fd, (off_t)size_bytes) == 0, name);
    hold_with_pool(read_pages, map_and_write(MAP_SHARED, fd));
}

static void shape_sysv(void) {
    int id = shmget(IPC_PRIVATE, size_bytes, 0600);
    require(id >= 0, "shmget");
    char *memory = shmat(id, NULL, 0);
    require(shmctl(id, IPC_RMID, NULL) == 0 && memory != (void *)-1, "shmat");
    write_pages(memory);
    hold_with_pool(read_pages, memory);
}

static void shape_tmpfs_open(void) {
    write_file("/dev/shm");
    hold();
    unlink(path);
}

static void shape_tmpfs_closed(void) {
    close(write_file("/dev/shm"));
    hold();
    unlink(path);
}

static void shape_mapped(void) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool existed = fd >= 0;
    if (!existed)
        fd = write_file(".");
    char *memory = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);
    require(memory != MAP_FAILED, "mmap");
    hold_with_pool(read_pages, memory);
    if (!existed)
        unlink(path);
}

static void shape_stream(void) {
    int fd = write_file(".");
    for (size_t offset = 0; offset < size_bytes; offset += sizeof block)
        require(pread(fd, block, sizeof block, (off_t)offset) == sizeof block, path);
    hold();
    unlink(path);
}

static const struct {
    const char *verb;
    void (*run)(void);
} shapes[] = {
    {"single", shape_single},
    {"readers", shape_readers},
    {"writers", shape_writers},
    {"vfork", shape_vfork},
    {"swapped", shape_swapped},
    {"spike", shape_spike},
    {"huge", shape_huge},
    {"huge-readers", shape_huge_readers},
    {"transparent", shape_transparent},
    {"posix", shape_posix},
    {"sysv", shape_sysv},
    {"tmpfs-open", shape_tmpfs_open},
    {"tmpfs-closed", shape_tmpfs_closed},
    {"mapped", shape_mapped},
    {"stream", shape_stream},
};

int main(int argc, char **argv) {
    if (argc > 2)
        size_bytes = strtoul(argv[2], NULL, 10) << 20;
    if (argc > 3 && strcmp(argv[3], "-") != 0)
        hold_ms = (int)strtol(argv[3], NULL, 10);
    if (argc > 4)
        snprintf(path, sizeof path, "%s", argv[4]);

    for (size_t i = 0; size_bytes > 0 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].verb) == 0) {
            shapes[i].run();
            return 0;
        }
    fputs("usage: memory_shapes VERB MIB [HOLD_MS [FILE]]\n", stderr);
    return 2;
}
