/* io_costs pread FILE THREADS: prints the CPU nanoseconds that a cached pread of 4 KiB takes, as the median
 * of that many threads. Each reads a file of its own, FILE.N, so that the kernel gives them nothing to share.
 * io_costs start: prints the nanoseconds from starting /bin/true to reaping it. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"

#define BLOCK 4096
#define BATCHES 41
#define CALLS 1000
#define STARTS 201
#define THREADS_MAX 256

struct reader {
    pthread_t thread;
    int fd;
    int64_t batch_ns;
};

static pthread_barrier_t together;

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t median(int64_t *times, size_t count) {
    qsort(times, count, sizeof(*times), compare_times);
    return times[count / 2];
}

/* The median and not the quickest batch, which could be one that ran while no other thread did. */
static void *time_reads(void *argument) {
    struct reader *reader = argument;
    int64_t times[BATCHES];
    _Alignas(BLOCK) char block[BLOCK];
    pthread_barrier_wait(&together);
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int call = 0; call < CALLS; call++)
            if (pread(reader->fd, block, BLOCK, 0) != BLOCK)
                err(EXIT_FAILURE, "pread");
        times[batch] = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    }
    reader->batch_ns = median(times, BATCHES);
    return NULL;
}

static double time_threads(const char *file, int count) {
    static struct reader readers[THREADS_MAX];
    static const char block[BLOCK];
    int64_t times[THREADS_MAX];
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s.%d", file, i);
        readers[i].fd = open(path, O_RDWR | O_CREAT | O_NOATIME, 0600);
        if (readers[i].fd < 0 || write(readers[i].fd, block, BLOCK) != BLOCK ||
            pthread_create(&readers[i].thread, NULL, time_reads, &readers[i]) != 0)
            err(EXIT_FAILURE, "%s", path);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(readers[i].thread, NULL);
        times[i] = readers[i].batch_ns;
    }
    return (double)median(times, (size_t)count) / CALLS;
}

static double time_starts(void) {
    int64_t times[STARTS];
    for (int start = 0; start < STARTS; start++) {
        int64_t began_ns = clock_monotonic_ns();
        pid_t child;
        if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) != 0 ||
            waitpid(child, NULL, 0) < 0)
            errx(EXIT_FAILURE, "cannot run /bin/true");
        times[start] = clock_monotonic_ns() - began_ns;
    }
    return (double)median(times, STARTS);
}

int main(int argc, char **argv) {
    int threads = argc == 4 && strcmp(argv[1], "pread") == 0 ? atoi(argv[3]) : 0;
    if (argc == 2 && strcmp(argv[1], "start") == 0)
        printf("%.0f\n", time_starts());
    else if (threads > 0 && threads <= THREADS_MAX)
        printf("%.1f\n", time_threads(argv[2], threads));
    else
        errx(2, "usage: io_costs pread FILE THREADS | io_costs start");
    return EXIT_SUCCESS;
}
