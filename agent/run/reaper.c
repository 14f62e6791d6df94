#include "agent/run/reaper.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

static int64_t timeval_ns(struct timeval time) {
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

/* Returns the length of the text, or a negative errno. */
static int read_own_io(struct usage *ret) {
    static int fd = -1;
    char text[PROC_LINE_MAX] = "";
    if (fd < 0)
        fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    ssize_t length = pread(fd, text, sizeof(text) - 1, 0);
    return length > 0 && proc_io_parse(text, ret) == 0 ? (int)length : -EIO;
}

/* `stat` and `clock_ns` are the zombie's, and `used` is of it together with the children that it reaped. */
static struct command_end describe_end(const struct proc_stat *stat, int64_t clock_ns,
                                       const struct usage *used) {
    int64_t own_ns =
        stat->has_reaped && clock_ns >= 0 ? MIN(clock_ns, used->of[USAGE_CPU_NS]) : used->of[USAGE_CPU_NS];
    struct command_end end = {.time_ns = clock_monotonic_ns(), .cpu_ns = own_ns, .gathered = *used};
    memcpy(end.name, stat->name, sizeof(end.name));
    end.gathered.of[USAGE_CPU_NS] -= own_ns;
    end.gathered.of[USAGE_MINOR_FAULTS] = stat->children_minor_faults;
    end.gathered.of[USAGE_MAJOR_FAULTS] = stat->children_major_faults;
    return end;
}

int reaper_collect(pid_t pid, bool is_command, struct reaped *total) {
    assert(total);
    struct proc_stat stat = {0};
    int64_t clock_ns = is_command ? proc_cpu_ns(pid) : 0;
    struct usage earlier = total->usage;
    bool seen = proc_read_stat(pid, NULL, &stat) == 0;
    total->saw_ignorer |= seen && stat.ignores_children;
    total->endings.parents += !seen || stat.has_reaped || stat.ignores_children;

    /* Only root may open a zombie's io file, but reaping it adds its figures to ours. */
    struct usage before = {0}, after = {0};
    struct rusage used = {0};
    int status = 0, length = read_own_io(&before);
    wait4(pid, &status, __WALL, &used);
    if (length > 0 && read_own_io(&after) > 0) {
        after.of[USAGE_READ_BYTES] -= length; /* the first of those two reads */
        after.of[USAGE_READ_OPS] -= 1;
        for (int field = USAGE_FIRST_IO; field < USAGE_AFTER_IO; field++)
            total->usage.of[field] += after.of[field] - before.of[field];
        total->io_known = true;
    }

    total->usage.of[USAGE_USER_NS] += timeval_ns(used.ru_utime);
    total->usage.of[USAGE_SYSTEM_NS] += timeval_ns(used.ru_stime);
    total->usage.of[USAGE_CPU_NS] = total->usage.of[USAGE_USER_NS] + total->usage.of[USAGE_SYSTEM_NS];
    total->usage.of[USAGE_MAJOR_FAULTS] += used.ru_majflt;
    total->usage.of[USAGE_MINOR_FAULTS] += used.ru_minflt;
    total->high_water_bytes = MAX(total->high_water_bytes, used.ru_maxrss * INT64_C(1024));
    total->endings.failed += status != 0;
    total->endings.killed +=
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL;
    if (is_command) {
        for (int field = 0; field < USAGE_FIELDS; field++)
            earlier.of[field] = total->usage.of[field] - earlier.of[field];
        stat.has_reaped |= !seen;
        total->command = describe_end(&stat, clock_ns, &earlier);
        total->command.status = status;
        total->command.high_water_bytes = used.ru_maxrss * INT64_C(1024);
        total->command.io_known = total->io_known;
    }
    return status;
}

void reaper_list_children(struct pid_list *into) {
    CLEANUP(buffer_done) struct buffer text = {0};
    if (file_read("/proc/thread-self/children", 64 << 20, &text) == 0)
        pid_list_parse(into, text.data);
}

bool reaper_read_child(pid_t pid, struct proc_stat *ret) {
    assert(ret);
    return proc_read_stat(pid, NULL, ret) == 0 && ret->parent == getpid();
}
