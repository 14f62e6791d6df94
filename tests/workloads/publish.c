/* Publishes through the library.
 *   publish add PROCESSES THREADS TIMES exit|_exit|kill   each thread adds 1, and observes its first turns
 *   publish churn FORKS                                   forks while threads make new series
 *   publish sandboxed                                     updates where any system call is fatal */
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker/proctally.h"

#define THREADS_MAX 64

static proctally_counter *adds;
static long times;

static void *add(void *unused) {
    proctally_summary *turns = proctally_summary_get("turns", NULL);
    proctally_gauge *busy = proctally_gauge_get("busy", NULL);
    proctally_gauge_add(busy, 1);
    for (long turn = 1; turn <= times; turn++) {
        proctally_counter_add(adds, 1);
        if (turn <= 1000)
            proctally_summary_observe(turns, (double)turn);
    }
    proctally_gauge_add(busy, -1);
    return unused;
}

static void *make_series(void *unused) {
    for (int i = 0; i < 500; i++) {
        char number[16];
        snprintf(number, sizeof(number), "%d", i);
        proctally_counter_add(proctally_counter_get("made", (const char *[]){"n", number, NULL}), 1);
    }
    return unused;
}

static void start_threads(pthread_t *threads, long count, void *(*run)(void *)) {
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, NULL) != 0)
            abort();
}

static void join_threads(const pthread_t *threads, long count) {
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Fails unless each child ended with 0, or by SIGKILL. */
static int reap_all(void) {
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0 && status != SIGKILL;
    return failed;
}

static int add_in_children(long processes, long count, const char *ending) {
    for (; processes > 0; processes--) {
        if (fork() != 0)
            continue;
        pthread_t threads[THREADS_MAX];
        start_threads(threads, count, add);
        join_threads(threads, count);
        if (strcmp(ending, "kill") == 0)
            raise(SIGKILL);
        if (strcmp(ending, "_exit") == 0)
            _exit(0);
        exit(0);
    }
    return reap_all();
}

static int churn(long forks) {
    pthread_t threads[2];
    start_threads(threads, 2, make_series);
    for (; forks > 0; forks--)
        if (fork() == 0) {
            proctally_counter_add(proctally_counter_get("children", NULL), 1);
            _exit(0);
        }
    join_threads(threads, 2);
    return reap_all();
}

static int sandboxed(void) {
    proctally_summary *sizes = proctally_summary_get("sizes", NULL);
    proctally_cache *cache = proctally_cache_get("c", NULL, NULL);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) < 0)
        return 77;
    for (int shift = 0; shift < 60; shift++) {
        proctally_counter_add(adds, 1);
        proctally_summary_observe(sizes, (double)(1L << shift));
        proctally_cache_hit(cache, 1);
        proctally_cache_size(cache, 1);
    }
    return (int)syscall(SYS_exit, 0);
}

int main(int argc, char **argv) {
    adds = proctally_counter_get("adds", NULL);
    if (argc == 6 && strcmp(argv[1], "add") == 0 && atol(argv[3]) <= THREADS_MAX) {
        times = atol(argv[4]);
        return add_in_children(atol(argv[2]), atol(argv[3]), argv[5]);
    }
    if (argc == 3 && strcmp(argv[1], "churn") == 0)
        return churn(atol(argv[2]));
    return argc == 2 && strcmp(argv[1], "sandboxed") == 0 ? sandboxed() : 2;
}
