#include "kernel/perf/perf_counter.h"

#include <assert.h>
#include <linux/perf_event.h>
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
    return r < 0 ? r : -EMFILE;
}

int64_t perf_counters_read_ns(const struct perf_counters *counters) {
    assert(counters);
    int64_t total_ns = 0, count_ns;
    FOREACH (fd, counters->items, counters->count)
        if (read(*fd, &count_ns, sizeof(count_ns)) == sizeof(count_ns))
            total_ns += count_ns;
    return total_ns;
}
