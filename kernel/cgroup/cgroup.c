/* Reads the files of a control group. */
#include "kernel/cgroup/cgroup.h"

#include <assert.h>
#include <string.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define IN_TICKS 0

/* v1 writes "no limit" as the largest multiple of the page size. */
#define UNLIMITED_BYTES (INT64_C(1) << 62)

static const struct figure {
    enum cgroup_controller controller;
    struct location {
        const char *file, *key;
        int64_t scale;
    } v2, v1;
} figures[CGROUP_FIGURES] = {
    [CGROUP_CPU_NS] = {CGROUP_CPUACCT, {"cpu.stat", "usage_usec ", NS_PER_US}, {"cpuacct.usage", "", 1}},
    [CGROUP_USER_NS] = {CGROUP_CPUACCT,
                        {"cpu.stat", "user_usec ", NS_PER_US},
                        {"cpuacct.stat", "user ", IN_TICKS}},
    [CGROUP_SYSTEM_NS] = {CGROUP_CPUACCT,
                          {"cpu.stat", "system_usec ", NS_PER_US},
                          {"cpuacct.stat", "system ", IN_TICKS}},
    [CGROUP_THROTTLED_NS] = {CGROUP_CPU,
                             {"cpu.stat", "throttled_usec ", NS_PER_US},
                             {"cpu.stat", "throttled_time ", 1}},
    [CGROUP_OOM_KILLS] = {CGROUP_MEMORY,
                          {"memory.events", "oom_kill ", 1},
                          {"memory.oom_control", "oom_kill ", 1}},
    [CGROUP_PEAK_BYTES] = {CGROUP_MEMORY, {"memory.peak", "", 1}, {"memory.max_usage_in_bytes", "", 1}},
};

static int read_file(const char *folder, const char *file, struct buffer *into) {
    CLEANUP_FREE char *path = xasprintf("%s/%s", folder, file);
    return file_read(path, 64 << 20, into);
}

static int read_number(const char *folder, const char *file, const char *key, int64_t *ret) {
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = read_file(folder, file, &text);
    return r < 0 ? r : proc_field_parse(text.data, key, ret);
}

static int read_absolute(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret) {
    const struct cgroup_folder *folder = &cgroup->folders[figures[figure].controller];
    const struct location *location = folder->v1 ? &figures[figure].v1 : &figures[figure].v2;
    int r = folder->path ? read_number(folder->path, location->file, location->key, ret) : -ENOENT;
    if (r == 0)
        *ret *= location->scale == IN_TICKS ? proc_ticks_to_ns(1) : location->scale;
    return r;
}

void cgroup_rebase(struct cgroup *cgroup) {
    assert(cgroup);
    for (enum cgroup_figure figure = 0; figure < CGROUP_FIGURES; figure++)
        if (read_absolute(cgroup, figure, &cgroup->baseline[figure]) < 0)
            cgroup->baseline[figure] = 0;
}

int cgroup_read(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret) {
    assert(cgroup);
    assert(ret);
    int r = read_absolute(cgroup, figure, ret);
    if (r < 0)
        return r;
    if (figure == CGROUP_PEAK_BYTES)
        return *ret > cgroup->baseline[figure] ? 0 : -ENODATA;
    *ret = MAX(*ret - cgroup->baseline[figure], 0);
    return 0;
}

/* These two return 0 for no limit, which v2 writes as "max". */
static int64_t read_millicores(const char *folder, bool v1) {
    int64_t quota_and_period[2] = {0};
    CLEANUP(buffer_done) struct buffer text = {0};
    if (v1) {
        read_number(folder, "cpu.cfs_quota_us", "", &quota_and_period[0]);
        read_number(folder, "cpu.cfs_period_us", "", &quota_and_period[1]);
    } else if (read_file(folder, "cpu.max", &text) == 0) {
        proc_numbers_parse(text.data, quota_and_period, 2);
    }
    return quota_and_period[0] > 0 && quota_and_period[1] > 0
               ? quota_and_period[0] * 1000 / quota_and_period[1]
               : 0;
}

static int64_t read_memory_bytes(const char *folder, bool v1) {
    int64_t bytes = 0;
    read_number(folder, v1 ? "memory.limit_in_bytes" : "memory.max", "", &bytes);
    return bytes < UNLIMITED_BYTES ? bytes : 0;
}

static int64_t lower_limit(int64_t a, int64_t b) {
    return a > 0 && b > 0 ? MIN(a, b) : MAX(a, b);
}

static int64_t lowest_limit(const struct cgroup_folder *folder, int64_t (*read_limit)(const char *, bool)) {
    int64_t lowest = 0;
    CLEANUP_FREE char *path = xstrdup(folder->path);
    while (path && strlen(path) >= folder->mount_length) {
        lowest = lower_limit(lowest, read_limit(path, folder->v1));
        char *slash = strrchr(path, '/');
        if (!slash)
            break;
        *slash = '\0';
    }
    return lowest;
}

struct capacity cgroup_limits(const struct cgroup *cgroup) {
    assert(cgroup);
    return (struct capacity){lowest_limit(&cgroup->folders[CGROUP_CPU], read_millicores),
                             lowest_limit(&cgroup->folders[CGROUP_MEMORY], read_memory_bytes)};
}

int cgroup_own_capacity(struct capacity *ret, struct error *error) {
    assert(ret);
    int r = host_capacity(ret, error);
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    if (r < 0 || cgroup_of_process(getpid(), &cgroup) < 0)
        return r;
    struct capacity limits = cgroup_limits(&cgroup);
    ret->millicores = lower_limit(ret->millicores, limits.millicores);
    ret->memory_bytes = lower_limit(ret->memory_bytes, limits.memory_bytes);
    return 0;
}

int cgroup_list_processes(const char *folder, struct pid_list *into) {
    assert(folder);
    assert(into);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = read_file(folder, "cgroup.procs", &text);
    if (r < 0)
        return r;
    pid_list_parse(into, text.data);

    CLEANUP(closedirp) DIR *directory = opendir(folder);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.') {
            CLEANUP_FREE char *below = xasprintf("%s/%s", folder, entry->d_name);
            cgroup_list_processes(below, into); /* it may have just been removed */
        }
    }
    return 0;
}
