#include "kernel/perf/perf_counter.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/reader.h"

#define METERS_MAX 64

void perf_counters_done(struct perf_counters *counters) {
    assert(counters);
    FOREACH (fd, counters->items, counters->count)
        close(*fd);
    free(counters->items);
    *counters = (struct perf_counters){0};
}

/* It is the eighth number of the first line of /proc/stat. */
static int64_t host_stolen_ns(void) {
    char text[256] = "";
    int64_t ticks[8];
    CLEANUP_CLOSE int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    bool known =
        read(fd, text, sizeof(text) - 1) > 0 && proc_numbers_parse(text + strlen("cpu "), ticks, 8) == 0;
    return known ? proc_ticks_to_ns(ticks[7]) : 0;
}

int64_t perf_counters_stolen_ns(const struct perf_counters *counters) {
    assert(counters);
    int64_t stolen_ns = host_stolen_ns();
    return stolen_ns > 0 ? stolen_ns - counters->stolen_before_ns + proc_ticks_to_ns(1) : 0;
}

int perf_counters_add(struct perf_counters *counters, pid_t pid) {
    assert(counters);
    /* exclude_kernel lets an ordinary user open it; the clock runs in the kernel all the same. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    size_t before = counters->count;
    if (before == 0)
        counters->stolen_before_ns = host_stolen_ns();
    int r = proc_list_threads(pid, &threads);
    FOREACH (thread, threads.items, MIN(threads.count, METERS_MAX - before)) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, *thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0)
            APPEND(counters, fd);
        else
            r = -errno;
    }
    if (counters->count > before)
        return 0;
    return r < 0 ? r : -ENOSPC;
}

int64_t perf_counters_read_ns(const struct perf_counters *counters) {
    assert(counters);
    int64_t total_ns = 0, count_ns;
    FOREACH (fd, counters->items, counters->count)
        if (read(*fd, &count_ns, sizeof(count_ns)) == sizeof(count_ns))
            total_ns += count_ns;
    return total_ns;
}
