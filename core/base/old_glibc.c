/* A program that was built against an old glibc may run on a new one, so most of these first look for the
 * host's own function. The two waits that touch glibc's private fields therefore run only on 2.28 and 2.29,
 * whose layout can no longer change. Their public relatives wait by the wall clock, which can be set back. */
#include "core/base/old_glibc.h"

#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"

/* Declares `own`, which is the host's function of that name or NULL. */
#define FIND_OWN(name) \
    static void *found = (void *)-1; \
    __typeof__(name) *own = find_once(&found, #name)

#if !__GLIBC_PREREQ(2, 34)
static void *find_once(void **found, const char *name) {
    if (__atomic_load_n(found, __ATOMIC_RELAXED) == (void *)-1)
        __atomic_store_n(found, dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return __atomic_load_n(found, __ATOMIC_RELAXED);
}

/* Calls `visit` for each open descriptor from `first` up, until one call returns an errno. It allocates
 * nothing, so the child of a fork may use it. */
static int visit_descriptors(int first, int (*visit)(void *context, int fd), void *context) {
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC), r = 0;
    if (folder < 0)
        return errno;
    _Alignas(struct dirent64) char entries[4096];
    for (long size; r == 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;) {
        for (long at = 0; r == 0 && at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            int fd = entry->d_name[0] == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
            if (fd >= first && fd != folder)
                r = visit(context, fd);
            at += entry->d_reclen;
        }
    }
    close(folder);
    return r;
}

static int close_now(__attribute__((unused)) void *context, int fd) {
    close(fd);
    return 0;
}

void closefrom(int first) {
    if (visit_descriptors(first, close_now, NULL) != 0)
        for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= first; fd--)
            close((int)fd);
}

static int close_in_child(void *actions, int fd) {
    return fcntl(fd, F_GETFD) == 0 ? posix_spawn_file_actions_addclose(actions, fd) : 0;
}

/* Unlike glibc's, it misses a descriptor that is opened after this call without O_CLOEXEC. */
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first) {
    FIND_OWN(posix_spawn_file_actions_addclosefrom_np);
    return own ? own(actions, first) : visit_descriptors(first, close_in_child, actions);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
const char *sigabbrev_np(int number) {
#define S(name) [SIG##name] = #name
    static const char *const names[] = {
        S(HUP),  S(INT),  S(QUIT), S(ILL),  S(TRAP),   S(ABRT), S(BUS),   S(FPE),
        S(KILL), S(USR1), S(SEGV), S(USR2), S(PIPE),   S(ALRM), S(TERM),  S(STKFLT),
        S(CHLD), S(CONT), S(STOP), S(TSTP), S(TTIN),   S(TTOU), S(URG),   S(XCPU),
        S(XFSZ), S(PROF), S(POLL), S(PWR),  S(VTALRM), S(SYS),  S(WINCH),
    };
#undef S
    return (size_t)number < sizeof(names) / sizeof(*names) ? names[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 31)
int pthread_clockjoin_np(pthread_t thread, void **ret, clockid_t clock, const struct timespec *deadline) {
    FIND_OWN(pthread_clockjoin_np);
    if (own)
        return own(thread, ret, clock, deadline);
    int64_t start_ns = clock_read_ns(clock), deadline_ns = deadline->tv_sec * NS_PER_S + deadline->tv_nsec;
    int r;
    while ((r = pthread_tryjoin_np(thread, ret)) == EBUSY) {
        int64_t now_ns = clock_read_ns(clock);
        if (now_ns >= deadline_ns)
            return ETIMEDOUT;
        /* The pauses grow with the wait, so they add at most an eighth to it. */
        struct timespec pause = clock_timespec(MIN((now_ns - start_ns) / 8, 10 * NS_PER_MS));
        nanosleep(&pause, NULL);
    }
    return r;
}
#endif

#if !__GLIBC_PREREQ(2, 30)
pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                           const struct timespec *deadline) {
    assert(clock == CLOCK_MONOTONIC);
    FIND_OWN(pthread_cond_clockwait);
    if (own)
        return own(condition, lock, clock, deadline);
    /* The bit that pthread_cond_init sets after pthread_condattr_setclock(CLOCK_MONOTONIC). */
    __atomic_fetch_or(&condition->__data.__wrefs, 2, __ATOMIC_RELAXED);
    return pthread_cond_timedwait(condition, lock, deadline);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    assert(clock == CLOCK_MONOTONIC);
    FIND_OWN(sem_clockwait);
    if (own)
        return own(semaphore, clock, deadline);

    /* sem_post raises `value`, and wakes the futex there if there are waiters. */
    _Static_assert(sizeof(long) == 8 && BYTE_ORDER == LITTLE_ENDIAN, "this machine needs glibc 2.30");
    struct {
        uint32_t value, waiters;
        int shared; /* FUTEX_PRIVATE_FLAG between processes, and 0 within one */
    } *fields = (void *)semaphore;
    int operation = (FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG) ^ fields->shared;
    while (sem_trywait(semaphore) < 0) {
        __atomic_fetch_add(&fields->waiters, 1, __ATOMIC_SEQ_CST);
        long r = syscall(SYS_futex, &fields->value, operation, 0, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
        __atomic_fetch_sub(&fields->waiters, 1, __ATOMIC_SEQ_CST);
        if (r < 0 && errno != EAGAIN)
            return -1;
    }
    return 0;
}
#endif
