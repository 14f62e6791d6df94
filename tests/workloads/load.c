/* load STEP...
 *
 * A worker of known behaviour. Its steps run in order; a step that makes children ends them before the next,
 * unless it says otherwise. Only `write` and `say` write anything.
 *
 *   burn MS            use this much CPU
 *   compute MILLIONS   do a fixed amount of arithmetic
 *   waited N MS        N children in turn, each waited for, that burn
 *   orphans N MS       the same, but each is double-forked into a session of its own
 *   ignored N MS       the same, with SIGCHLD ignored
 *   unwaited N MS      the same, with SA_NOCLDWAIT, which /proc does not show
 *   vforked N          N children in turn that share this process's memory, and end at once
 *   write BYTES        to /dev/null, 64 KiB at a time
 *   touch MIB          map and touch memory; `release` unmaps it
 *   crowd N THREADS MS N children that stay until this process ends; each of their threads wakes every MS,
 *                      or never if that is 0
 *   child              the steps up to `end` run in a child, which is waited for
 *   orphan             the same in a child that is left running
 *   chosen PID         the same as `orphan`, with this PID; it needs CAP_SYS_ADMIN
 *   hide               makes this process undumpable, so that a /proc with hidepid hides it
 *   sleep MS; say TEXT; hear (waits for a line on stdin, or its end); leave (ends the first thread alone) */
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

static pid_t checked_fork(void) {
    pid_t pid = fork();
    require(pid >= 0, "fork");
    return pid;
}

static long long cpu_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void burn(long ms) {
    for (long long until = cpu_us() + ms * 1000; cpu_us() < until;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void compute(long millions) {
    unsigned long state = 1;
    for (long i = 0; i < millions * 1000000; i++) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void nap(long ms) {
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static void children(long count, long ms, bool orphaned) {
    for (long i = 0; i < count; i++) {
        int alive[2];
        require(pipe(alive) == 0, "pipe");
        pid_t pid = checked_fork();
        if (pid == 0) {
            if (!orphaned || (setsid() > 0 && checked_fork() == 0))
                burn(ms);
            _exit(0);
        }
        close(alive[1]);
        poll(&(struct pollfd){alive[0], POLLIN}, 1, -1);
        close(alive[0]);
        waitpid(pid, NULL, 0);
    }
}

static void vforked(long count) {
    while (count-- > 0) {
        pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): the child only exits
        if (pid == 0)
            _exit(0);
        require(waitpid(pid, NULL, 0) == pid, "vfork");
    }
}

static void write_bytes(long bytes) {
    static const char block[65536];
    int null = open("/dev/null", O_WRONLY);
    while (bytes > 0) {
        ssize_t written = write(null, block, bytes < (long)sizeof(block) ? (size_t)bytes : sizeof(block));
        require(written > 0, "write");
        bytes -= written;
    }
    close(null);
}

static void *idle(void *period_ms) {
    for (;;)
        nap(period_ms ? (long)period_ms : 1000000000);
    return NULL;
}

static void crowd(long count, long threads, long period_ms) {
    for (pid_t parent = getpid(); count-- > 0;) {
        if (checked_fork() > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (pthread_t thread; --threads > 0;)
            require(pthread_create(&thread, NULL, idle, (void *)period_ms) == 0, "pthread_create");
        if (getppid() == parent)
            idle((void *)period_ms);
        _exit(0);
    }
}

static char **words;

static bool step_is(const char *name) {
    if (!*words || strcmp(*words, name) != 0)
        return false;
    words++;
    return true;
}

static long number(void) {
    require(*words, "a step lacks a number");
    return strtol(*words++, NULL, 10);
}

static pid_t fork_as(pid_t wanted) {
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    require(pid >= 0, "clone3");
    return pid;
}

static void branch(pid_t pid, bool waited) {
    if (pid == 0)
        return;
    while (*words && !step_is("end"))
        words++;
    if (waited)
        waitpid(pid, NULL, 0);
}

static bool children_step(void) {
    bool orphaned = step_is("orphans"), ignored = !orphaned && step_is("ignored");
    bool unwaited = !orphaned && !ignored && step_is("unwaited");
    if (!orphaned && !ignored && !unwaited && !step_is("waited"))
        return false;
    if (ignored || unwaited)
        sigaction(SIGCHLD,
                  &(struct sigaction){.sa_handler = ignored ? SIG_IGN : SIG_DFL,
                                      .sa_flags = unwaited ? SA_NOCLDWAIT : 0},
                  NULL);
    long count = number();
    children(count, number(), orphaned);
    return true;
}

static void *run_steps(void *unused) {
    static void *memory;
    static size_t memory_size;
    while (*words && !step_is("end")) {
        if (step_is("burn")) {
            burn(number());
        } else if (step_is("compute")) {
            compute(number());
        } else if (step_is("vforked")) {
            vforked(number());
        } else if (step_is("write")) {
            write_bytes(number());
        } else if (step_is("touch")) {
            memory_size = (size_t)number() << 20;
            memory = mmap(NULL, memory_size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
            require(memory != MAP_FAILED, "mmap");
        } else if (step_is("release")) {
            munmap(memory, memory_size);
        } else if (step_is("crowd")) {
            long count = number(), threads = number();
            crowd(count, threads, number());
        } else if (step_is("child")) {
            branch(checked_fork(), true);
        } else if (step_is("orphan")) {
            branch(checked_fork(), false);
        } else if (step_is("chosen")) {
            branch(fork_as((pid_t)number()), false);
        } else if (step_is("hide")) {
            prctl(PR_SET_DUMPABLE, 0);
        } else if (step_is("sleep")) {
            nap(number());
        } else if (step_is("say")) {
            dprintf(STDOUT_FILENO, "%s\n", *words++);
        } else if (step_is("hear")) {
            for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
                continue;
        } else if (step_is("leave")) {
            pthread_t thread;
            require(pthread_create(&thread, NULL, run_steps, NULL) == 0, "pthread_create");
            pthread_exit(NULL);
        } else {
            require(children_step(), *words);
        }
    }
    return unused;
}

int main(int argc, char **argv) {
    words = argv + (argc > 0);
    run_steps(NULL);
    return 0;
}
