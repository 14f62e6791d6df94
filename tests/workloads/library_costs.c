/* library_costs THREADS: prints the nanoseconds that a bare atomic add to a thread's own word takes, then a
 * counter add and an observation with all the threads on one series. Rounds alternate; the median counts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "worker/clock.h"
#include "worker/proctally.h"

#define ROUNDS 15
#define UPDATES 1000000
#define VALUES 1024
#define THREADS_MAX 16

enum {
    BARE,
    ADD,
    OBSERVE,
    KINDS,
};

static struct worker {
    _Alignas(128) uint64_t word;
    uint64_t took_ns[ROUNDS][KINDS];
} workers[THREADS_MAX];

static pthread_barrier_t barrier;
static double values[VALUES];

static void *measure(void *argument) {
    struct worker *worker = argument;
    proctally_counter *counter = proctally_counter_get("adds", NULL);
    proctally_summary *summary = proctally_summary_get("seconds", NULL);
    for (int round = 0; round < ROUNDS; round++)
        for (int kind = 0; kind < KINDS; kind++) {
            pthread_barrier_wait(&barrier);
            uint64_t started_ns = worker_clock_ns(CLOCK_THREAD_CPUTIME_ID);
            for (int i = 0; kind == BARE && i < UPDATES; i++)
                __atomic_fetch_add(&worker->word, 1, __ATOMIC_RELAXED);
            for (int i = 0; kind == ADD && i < UPDATES; i++)
                proctally_counter_add(counter, 1);
            for (int i = 0; kind == OBSERVE && i < UPDATES; i++)
                proctally_summary_observe(summary, values[i % VALUES]);
            worker->took_ns[round][kind] = worker_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
        }
    return NULL;
}

static int compare(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

int main(int argc, char **argv) {
    unsigned count = argc == 2 ? (unsigned)atoi(argv[1]) : 0;
    if (count == 0 || count > THREADS_MAX)
        return 2;
    /* Latencies from 0.1 ms to 13 s. */
    for (int i = 0; i < VALUES; i++)
        values[i] = 1e-4 * (double)(1 << random() % 17) * (1 + (double)random() / RAND_MAX);

    /* On one CPU the threads would take turns, and hide any contention. */
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pthread_barrier_init(&barrier, NULL, count);
    pthread_t threads[THREADS_MAX];
    for (size_t i = 0, cpu = 0; i < count; i++, cpu++) {
        while (!CPU_ISSET(cpu % CPU_SETSIZE, &allowed))
            cpu++;
        CPU_ZERO(&one);
        CPU_SET(cpu % CPU_SETSIZE, &one);
        pthread_create(&threads[i], NULL, measure, &workers[i]);
        pthread_setaffinity_np(threads[i], sizeof(one), &one);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

    for (int kind = 0; kind < KINDS; kind++) {
        uint64_t rounds_ns[ROUNDS] = {0};
        for (int round = 0; round < ROUNDS; round++)
            for (unsigned i = 0; i < count; i++)
                rounds_ns[round] += workers[i].took_ns[round][kind];
        qsort(rounds_ns, ROUNDS, sizeof(rounds_ns[0]), compare);
        const uint64_t median_ns = rounds_ns[ROUNDS / 2];
        printf("%.3f\n", (double)median_ns / count / UPDATES);
    }
    return 0;
}
