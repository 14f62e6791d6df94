/* steady NAME
 *
 * A light worker that keeps its own account. In each round it does some I/O, counts that through the library,
 * has a child do the same, and waits for the child. It then writes a `struct row` to its standard output, and
 * sets the gauge clock_us to that row's time, so a report shows how far the worker had got.
 *
 * The rounds end on SIGTERM, or when standard input has data or is closed. After data, the worker stays idle
 * until the input is closed. NAME is only there for a rule to match. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "worker/proctally.h"

#define PAUSE_MS 80
#define CHILD_CPU_NS 1000000

/* Every so many rounds, the child lives long enough for samples to see it. */
#define LONG_CHILD_ROUNDS 8
#define LONG_CHILD_TURNS 4

struct work {
    int64_t turns, bytes;
};

/* What the whole tree has used, the writing of this row included. No child is alive at that moment. */
struct row {
    int64_t clock_us, pid, is_last, cpu_ns, read_bytes, write_bytes, read_calls, write_calls, children;
    struct work own, of_children;
};

static volatile sig_atomic_t terminated;
static int zero_fd, io_fd;

static void on_terminate(int number) {
    terminated = number;
}

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t rusage_ns(int who) {
    struct rusage used;
    getrusage(who, &used);
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000 +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

/* Adds a turn to `work`, and returns its bytes. */
static size_t plan_turn(struct work *work) {
    size_t size = (size_t)(100 + work->turns++ * 37 % 900);
    work->bytes += (int64_t)size;
    return size;
}

static void take_turn(size_t size, proctally_counter *turns, proctally_summary *sizes) {
    char block[1000];
    if (read(zero_fd, block, size) < 0 || write(zero_fd, block, size) < 0)
        err(1, "/dev/zero");
    proctally_counter_add(turns, 1);
    proctally_summary_observe(sizes, (double)size);
}

static _Noreturn void be_child(struct work work, int count) {
    proctally_counter *turns = proctally_counter_get("child_turns", NULL);
    proctally_summary *sizes = proctally_summary_get("child_sizes", NULL);
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < CHILD_CPU_NS)
        continue;
    for (int turn = 0; turn < count; turn++) {
        poll(NULL, 0, turn > 0 ? PAUSE_MS : 0);
        take_turn(plan_turn(&work), turns, sizes);
    }
    exit(0);
}

static void run_child(struct row *row) {
    int count = ++row->children % LONG_CHILD_ROUNDS == 0 ? LONG_CHILD_TURNS : 1;
    pid_t child = fork();
    if (child == 0)
        be_child(row->of_children, count);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        errx(1, "a child failed");
    for (int turn = 0; turn < count; turn++)
        plan_turn(&row->of_children);
}

static void write_row(struct row *row, proctally_gauge *gauge) {
    char text[512] = "";
    row->clock_us = clock_ns(CLOCK_MONOTONIC) / 1000;
    ssize_t length = pread(io_fd, text, sizeof(text) - 1, 0);
    if (sscanf(text, "rchar: %" SCNd64 " wchar: %" SCNd64 " syscr: %" SCNd64 " syscw: %" SCNd64,
               &row->read_bytes, &row->write_bytes, &row->read_calls, &row->write_calls) != 4)
        errx(1, "cannot read /proc/self/io");
    row->read_bytes += length;
    row->read_calls++;
    row->write_bytes += (int64_t)sizeof(*row);
    row->write_calls++;
    row->cpu_ns = rusage_ns(RUSAGE_SELF) + rusage_ns(RUSAGE_CHILDREN);
    if (write(STDOUT_FILENO, row, sizeof(*row)) != sizeof(*row))
        err(1, "cannot write a row");
    proctally_gauge_set(gauge, (double)row->clock_us);
}

int main(void) {
    signal(SIGTERM, on_terminate);
    zero_fd = open("/dev/zero", O_RDWR | O_CLOEXEC);
    io_fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    proctally_counter *turns = proctally_counter_get("turns", NULL);
    proctally_summary *sizes = proctally_summary_get("sizes", NULL);
    proctally_gauge *gauge = proctally_gauge_get("clock_us", NULL);

    struct row row = {.pid = getpid()};
    while (!row.is_last) {
        take_turn(plan_turn(&row.own), turns, sizes);
        run_child(&row);
        write_row(&row, gauge);
        row.is_last = poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, PAUSE_MS) > 0 || terminated;
    }
    write_row(&row, gauge);
    if (!terminated)
        poll(&(struct pollfd){STDIN_FILENO, 0}, 1, -1);
    return 0;
}
