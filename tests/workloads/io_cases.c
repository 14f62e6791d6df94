/* io_cases CASE
 *
 * Does I/O in a way that a preloaded library could get wrong. The working directory has the folders `disk`
 * and `memory`, each with a file `source` of at least one block. tests/e2e/fs/test_libc_calls.py says what
 * each case should count. */
#undef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2

#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define BLOCK 4096
#define THREADS 64
#define ROUNDS 100
#define REQUIRE(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "line %d: %s", __LINE__, #condition))

static char block[BLOCK];

static int create(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT, 0644);
    REQUIRE(fd >= 0);
    return fd;
}

static void put(int fd) {
    REQUIRE(write(fd, block, BLOCK) == BLOCK);
}

static void reap(pid_t pid) {
    int status;
    REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
}

/* The pipe takes the lowest free number, by a call that the library does not follow. */
static void put_in_pipe_at(int fd) {
    int ends[2];
    REQUIRE(syscall(SYS_pipe2, ends, 0) == 0 && ends[0] == fd);
    put(ends[1]);
    REQUIRE(read(fd, block, BLOCK) == BLOCK);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static int used_descriptor(void) {
    int fd = create("disk/out");
    put(fd);
    return fd;
}

static void case_closes(void) {
    int fd = used_descriptor();
    close(fd);
    put_in_pipe_at(fd);
    syscall(SYS_close, used_descriptor());
    put_in_pipe_at(fd);
    close_range((unsigned)used_descriptor(), ~0u, 0);
    put_in_pipe_at(fd);
    closefrom(used_descriptor());
    put_in_pipe_at(fd);
    fclose(fdopen(used_descriptor(), "w"));
    put_in_pipe_at(fd);
    closedir(opendir("disk"));
    put_in_pipe_at(fd);
    REQUIRE(getpwuid(0)); /* libc opens, reads and closes /etc/passwd by itself */
    put_in_pipe_at(fd);
}

static void case_unseen_closes(void) {
    int (*close_unseen)(int) = dlsym(dlopen("libc.so.6", RTLD_NOW), "close");
    int fd = used_descriptor(), ends[2];
    REQUIRE(close_unseen(fd) == 0 && pipe(ends) == 0 && ends[0] == fd);
    put(ends[1]);
    REQUIRE(read(fd, block, BLOCK) == BLOCK && close_unseen(fd) == 0 && create("memory/out") == fd);
    put(fd);
}

static void case_duplicates(void) {
    int fd = used_descriptor(), memory = create("memory/out");
    put(dup(fd));
    put(fcntl(fd, F_DUPFD, 100));
    put(dup2(memory, fd));
    put(dup3(100, fd, 0));
    put((int)syscall(SYS_dup3, memory, fd, 0));
}

static void case_high_descriptor(void) {
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max = limit.rlim_max > 70000 ? 70000 : limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    put(dup2(create("disk/out"), (int)limit.rlim_cur - 1));
    put(dup2(create("memory/out"), (int)limit.rlim_cur - 1));
}

static void case_fork(void) {
    int fd = used_descriptor();
    pid_t child = fork();
    if (child == 0) {
        put(fd);
        put(dup2(create("memory/out"), fd));
        _exit(0);
    }
    reap(child);
    put(fd);
}

static void case_daemon(void) {
    put(dup2(create("disk/out"), STDOUT_FILENO));
    REQUIRE(daemon(1, 0) == 0);
    put(STDOUT_FILENO); /* to /dev/null */
}

static void case_vfork(void) {
    static int fd;
    fd = used_descriptor();
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): it is what is tested
    pid_t child = vfork();
    if (child == 0) {
        put(dup2(create("memory/out"), fd));
        _exit(0);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    reap(child);
    put(fd);
}

/* Each way of starting a program copies one block to the descriptor that it inherits. */
static void case_exec(void) {
    char *head[] = {"head", "-c4096", "memory/source", NULL};
    REQUIRE(dup2(create("disk/out"), STDOUT_FILENO) >= 0);
    for (int way = 0; way < 8; way++) {
        pid_t child = fork();
        if (child > 0) {
            reap(child);
            continue;
        }
        if (way == 0)
            execv("/usr/bin/head", head);
        else if (way == 1)
            execvp("head", head);
        else if (way == 2)
            execve("/usr/bin/head", head, environ);
        else if (way == 3)
            execvpe("head", head, environ);
        else if (way == 4)
            execl("/usr/bin/head", head[0], head[1], head[2], NULL);
        else if (way == 5)
            execlp("head", head[0], head[1], head[2], NULL);
        else if (way == 6)
            execle("/usr/bin/head", head[0], head[1], head[2], NULL, environ);
        else
            fexecve(open("/usr/bin/head", O_RDONLY), head, environ);
        err(EXIT_FAILURE, "exec %d", way);
    }
    pid_t child;
    REQUIRE(posix_spawnp(&child, "head", NULL, NULL, head, environ) == 0);
    reap(child);
    REQUIRE(system("head -c4096 memory/source") == 0);
    REQUIRE(execvp("no-such-program", head) < 0 && errno == ENOENT);
}

/* The threads take each other's numbers, each time for a file on the other filesystem. */
static void *open_and_put(void *path) {
    for (int round = 0; round < ROUNDS; round++) {
        int fd = create(path);
        put(fd);
        close(fd);
    }
    return NULL;
}

static void case_threads(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, open_and_put, i % 2 ? "disk/out" : "memory/out") == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *wait_in_stream(void *stream) {
    REQUIRE(fgetc(stream) != EOF);
    abort();
}

static void case_cancel(void) {
    int ends[2];
    pthread_t thread;
    void *result;
    REQUIRE(pipe(ends) == 0 && pthread_create(&thread, NULL, wait_in_stream, fdopen(ends[0], "r")) == 0);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    used_descriptor();
}

static volatile sig_atomic_t handled;

static void put_from_handler(int number) {
    int fd = handled < ROUNDS ? open("disk/out", O_WRONLY | O_CREAT, 0644) : -1;
    if (fd >= 0 && write(fd, block, BLOCK) == BLOCK && close(fd) == 0)
        handled += number == SIGALRM;
}

/* The handler interrupts the library while it looks descriptors up. */
static void case_handler(void) {
    REQUIRE(signal(SIGALRM, put_from_handler) != SIG_ERR);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    while (handled < ROUNDS)
        close(create("memory/out"));
}

static void case_killed(void) {
    used_descriptor();
    raise(SIGKILL);
}

static void case_stdio(void) {
    FILE *in = fopen("disk/source", "r"), *out = fopen("memory/out", "w"), *wide = fopen("memory/wide", "w");
    REQUIRE(in && out && wide && setvbuf(in, NULL, _IONBF, 0) == 0 && fread(block, BLOCK, 1, in) == 1);
    REQUIRE(fwrite(block, BLOCK, 1, out) == 1 && freopen("disk/out", "w", out));
    REQUIRE(fprintf(out, "%*d", BLOCK, 1) == BLOCK && fwprintf(wide, L"%*d", BLOCK, 1) == BLOCK);
    /* exit flushes both. */
}

static void case_popen(void) {
    FILE *in = popen("head -c4096 disk/source", "r");
    REQUIRE(in && fread(block, BLOCK, 1, in) == 1 && pclose(in) == 0);
}

/* The size is hidden from the compiler, so that it calls the functions that end in _chk. */
static void case_fortified(void) {
    static volatile size_t size = BLOCK;
    static volatile int flags = O_RDONLY;
    int fd = open("disk/source", flags), ends[2];
    REQUIRE(read(fd, block, size) == BLOCK && pread(fd, block, size, 0) == BLOCK);
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    put(ends[1]);
    put(ends[1]);
    REQUIRE(recv(ends[0], block, size, 0) == BLOCK && recvfrom(ends[0], block, size, 0, NULL, NULL) == BLOCK);
}

static void case_syscall(void) {
    long in = syscall(SYS_openat, AT_FDCWD, "disk/source", O_RDONLY), out = create("memory/out");
    int ends[2];
    REQUIRE(syscall(SYS_pread64, in, block, BLOCK, 0L) == BLOCK &&
            syscall(SYS_write, out, block, BLOCK) == BLOCK);
    REQUIRE(syscall(SYS_sendfile, out, in, NULL, BLOCK) == BLOCK &&
            socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    REQUIRE(syscall(SYS_sendto, ends[1], block, BLOCK, 0, NULL, 0) == BLOCK);
    REQUIRE(syscall(SYS_recvfrom, ends[0], block, BLOCK, MSG_PEEK, NULL, NULL) == BLOCK);
    REQUIRE(syscall(SYS_recvfrom, ends[0], block, BLOCK, 0, NULL, NULL) == BLOCK);
}

/* The library's own calls fail here, as it looks for a folder that exists. */
static void case_errors(void) {
    char *volatile nowhere = (char *)1;
    struct stat status;
    REQUIRE(errno == 0);
    REQUIRE(open("disk/source/below/it", O_RDONLY) < 0 && errno == ENOTDIR);
    REQUIRE(read(99, block, BLOCK) < 0 && errno == EBADF && close(-1) < 0 && errno == EBADF);
    REQUIRE(stat(nowhere, &status) < 0 && errno == EFAULT && open(nowhere, O_RDONLY) < 0 && errno == EFAULT);
    REQUIRE(execv(nowhere, (char *[]){"", NULL}) < 0 && errno == EFAULT);
    errno = EDOM;
    REQUIRE(used_descriptor() == STDERR_FILENO + 1 && errno == EDOM);
}

static void put_early(int count, char **words) {
    if (count == 2 && strcmp(words[1], "early") == 0)
        used_descriptor();
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int, char **) = put_early;

static void case_early(void) {
}

/* From here on any call but read, write and exit is fatal, and so is reading the processor's counter. */
static void case_seccomp(void) {
    int unused = dup(used_descriptor());
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    put(unused);
    syscall(SYS_exit, 0);
}

static void case_metadata(void) {
    struct stat status;
    int folder = open("memory", O_RDONLY), fd = create("disk/made");
    REQUIRE(fstat(fd, &status) == 0 && stat("disk/made", &status) == 0 &&
            access("disk/no/such/file", F_OK) < 0);
    REQUIRE(rename("disk/made", "disk/moved") == 0 && unlink("disk/moved") == 0);
    REQUIRE(readlink("disk/source", block, BLOCK) < 0);

    REQUIRE(mkdirat(folder, "sub", 0755) == 0 && fstatat(folder, "sub/none", &status, 0) < 0);
    DIR *listing = opendir("memory/sub");
    while (readdir(listing))
        continue;
    REQUIRE(chdir("disk") == 0 && lstat("source", &status) == 0);
    REQUIRE(fchdir(folder) == 0 && lstat("source", &status) == 0);
}

static void case_mappings(void) {
    int disk = create("disk/source"), memory = create("memory/source");
    REQUIRE(mmap(NULL, 3 * BLOCK, PROT_READ, MAP_PRIVATE, disk, 0) != MAP_FAILED);
    REQUIRE(mmap(NULL, BLOCK, PROT_WRITE, MAP_SHARED, memory, 0) != MAP_FAILED);
    REQUIRE(mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, disk, 0) != MAP_FAILED);
    REQUIRE(mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE, disk, 1) == MAP_FAILED);
}

#define CASE(name) \
    { #name, case_##name }

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(closes),    CASE(duplicates),    CASE(high_descriptor), CASE(fork),   CASE(vfork),   CASE(exec),
    CASE(threads),   CASE(cancel),        CASE(handler),         CASE(killed), CASE(stdio),   CASE(popen),
    CASE(fortified), CASE(syscall),       CASE(errors),          CASE(early),  CASE(seccomp), CASE(metadata),
    CASE(mappings),  CASE(unseen_closes), CASE(daemon),
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return EXIT_SUCCESS;
        }
    }
    errx(2, "usage: io_cases CASE");
}
