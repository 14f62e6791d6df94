#include "kernel/procfs/reader.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define WHOLE_FILE_MAX (64 << 20)

/* status lists every group of the user before the figures. */
#define STATUS_MAX 16384

/* Left for outputs, JVM counter files and whatever is opened for a moment. */
#define SPARE_DESCRIPTORS_MIN 128

/* Each kept descriptor pins a page of kernel memory. */
#define KEPT_MAX 49152

static int64_t budget;

void proc_budget_init(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    int64_t allowed = (int64_t)MIN(limit.rlim_cur, INT32_MAX);
    budget = MIN(allowed - MAX(allowed / 8, SPARE_DESCRIPTORS_MIN), KEPT_MAX);
}

bool proc_budget_is_spent(void) {
    return budget <= 0;
}

static int proc_open(pid_t pid, const char *name) {
    char path[96];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    if (errno != ENOENT)
        return -errno;
    /* With hidepid=2, the folder of a living process can be missing too. */
    snprintf(path, sizeof(path), "/proc/%d", pid);
    return access(path, F_OK) < 0 && proc_cpu_ns(pid) >= 0 ? -EPERM : -ESRCH;
}

int proc_read(pid_t pid, const char *name, int *kept, char *text, size_t size) {
    assert(name);
    CLEANUP_CLOSE int opened = -1;
    int fd = kept ? *kept : -1;
    if (fd < 0 && (fd = opened = proc_open(pid, name)) < 0)
        return fd;
    ssize_t length = pread(fd, text, size - 1, 0);
    if (length < 0)
        return -errno;
    text[length] = '\0';
    if (kept && opened >= 0 && budget > 0) {
        *kept = TAKE_FD(opened);
        budget--;
    }
    return (int)length;
}

void proc_release(int *kept) {
    budget += *kept >= 0;
    closep(kept);
}

int proc_read_stat(pid_t pid, int *kept, struct proc_stat *ret) {
    assert(ret);
    char text[PROC_LINE_MAX];
    int r = proc_read(pid, "stat", kept, text, sizeof(text));
    if (r < 0 || (r = proc_stat_parse(text, ret)) < 0)
        return r;
    /* It has been reaped, and its parent may already show what it used. */
    return ret->state == 'X' || ret->threads == 0 ? -ESRCH : 0;
}

int proc_read_field(pid_t pid, const char *name, const char *key, int64_t *ret) {
    assert(name);
    assert(key);
    assert(ret);
    char text[STATUS_MAX];
    int r = proc_read(pid, name, NULL, text, sizeof(text));
    return r < 0 ? r : proc_field_parse(text, key, ret);
}

int proc_read_memory(pid_t pid, struct proc_memory *ret) {
    assert(ret);
    char text[STATUS_MAX];
    int r = proc_read(pid, "status", NULL, text, sizeof(text));
    return r < 0 ? r : proc_memory_parse(text, ret);
}

int proc_read_rollup(pid_t pid, struct proc_rollup *ret) {
    assert(ret);
    char text[4096];
    int r = proc_read(pid, "smaps_rollup", NULL, text, sizeof(text));
    return r < 0 ? r : proc_rollup_parse(text, ret);
}

bool proc_share_memory(pid_t a, pid_t b) {
    long order = syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0);
    if (order >= 0 || errno == ESRCH)
        return order == 0;
    /* Containers often forbid kcmp. A true copy differs from its parent, since a fork leaves out the pages
     * of mapped code. The parent's other threads can change its figures between two reads. */
    char first[PROC_LINE_MAX], second[PROC_LINE_MAX], third[PROC_LINE_MAX];
    return proc_read(a, "statm", NULL, first, sizeof(first)) > 0 &&
           proc_read(b, "statm", NULL, second, sizeof(second)) > 0 &&
           proc_read(a, "statm", NULL, third, sizeof(third)) > 0 &&
           (strcmp(first, second) == 0 || strcmp(second, third) == 0);
}

int proc_read_whole(pid_t pid, const char *name, struct buffer *into) {
    assert(name);
    assert(into);
    CLEANUP_CLOSE int fd = proc_open(pid, name);
    return fd < 0 ? fd : file_read_fd(fd, WHOLE_FILE_MAX, into);
}

int64_t proc_cpu_ns(pid_t pid) {
    /* The id that clock_getcpuclockid gives, without the system call that it spends on checking it. */
    return clock_read_ns((clockid_t)(~(unsigned)pid << 3 | 2));
}

int proc_list_threads(pid_t pid, struct pid_list *into) {
    assert(into);
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    CLEANUP(closedirp) DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT ? -ESRCH : -errno;
    for (struct dirent *entry; (entry = readdir(directory));)
        pid_list_parse(into, entry->d_name);
    return 0;
}

pid_t proc_last_thread(pid_t pid) {
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    return threads.count > 0 ? threads.items[threads.count - 1] : pid;
}

void proc_list_children(pid_t pid, struct pid_list *into) {
    assert(into);
    CLEANUP(pid_list_done) struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    FOREACH (thread, threads.items, threads.count) {
        CLEANUP_FREE char *name = xasprintf("task/%d/children", *thread);
        CLEANUP(buffer_done) struct buffer text = {0};
        if (proc_read_whole(pid, name, &text) == 0)
            pid_list_parse(into, text.data);
    }
}
