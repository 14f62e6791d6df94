/* Reads the limits of a control group and its ancestors. */
#include "kernel/cgroup/cgroup.h"

#include <assert.h>
#include <string.h>

#include "core/base/cleanup.h"
#include "core/base/file.h"

/* v1 writes "no limit" on memory as the largest multiple of the page size. */
#define UNLIMITED (INT64_C(1) << 62)

static const struct {
    const char *v2, *v1;
} limit_files[CGROUP_CONTROLLERS] = {
    [CGROUP_CPU] = {"cpu.max", "cpu.cfs_quota_us"},
    [CGROUP_MEMORY] = {"memory.max", "memory.limit_in_bytes"},
    [CGROUP_PIDS] = {"pids.max", "pids.max"},
};

int64_t cgroup_limit_at(const struct cgroup *cgroup, enum cgroup_controller controller, size_t level) {
    assert(cgroup && limit_files[controller].v2);
    const struct cgroup_folder *folder = &cgroup->folders[controller];
    CLEANUP_FREE char *path = xasprintf("%.*s/%s", (int)level, folder->path,
                                        folder->v1 ? limit_files[controller].v1 : limit_files[controller].v2);
    CLEANUP(buffer_done) struct buffer text = {0};
    if ((folder->v1 && cgroup_is_hosts_root(folder, level)) || file_read(path, 1024, &text) < 0 ||
        text.length == 0)
        return -ENOENT;

    /* "max" and -1 also mean no limit. cpu.max has the quota and then the period. */
    int64_t numbers[2] = {0};
    bool with_period = controller == CGROUP_CPU && !folder->v1;
    if (proc_numbers_parse(text.data, numbers, with_period ? 2 : 1) < 0 || numbers[0] <= 0 ||
        numbers[0] >= UNLIMITED)
        return 0;
    if (controller != CGROUP_CPU)
        return numbers[0];
    if (folder->v1)
        cgroup_read_number(folder, level, "cpu.cfs_period_us", "", &numbers[1]);
    return numbers[1] > 0 ? numbers[0] * 1000 / numbers[1] : 0;
}

static int64_t lower_limit(int64_t a, int64_t b) {
    return a > 0 && b > 0 ? MIN(a, b) : MAX(a, b);
}

static int64_t lowest_up_to(const struct cgroup *cgroup, enum cgroup_controller controller, size_t top) {
    const struct cgroup_folder *folder = &cgroup->folders[controller];
    int64_t lowest = 0;
    for (size_t level = folder->path ? strlen(folder->path) : 0; level && level >= top;
         level = cgroup_level_above(folder, level))
        lowest = lower_limit(lowest, cgroup_limit_at(cgroup, controller, level));
    return lowest;
}

int64_t cgroup_limit(const struct cgroup *cgroup, enum cgroup_controller controller) {
    assert(cgroup);
    return lowest_up_to(cgroup, controller, 0);
}

int64_t cgroup_unshared_limit(const struct cgroup *cgroup, enum cgroup_controller controller) {
    assert(cgroup);
    const struct cgroup_folder *folder = &cgroup->folders[controller];
    return folder->limit_own ? lowest_up_to(cgroup, controller, folder->length) : 0;
}

bool cgroup_dies_together(const struct cgroup *cgroup) {
    assert(cgroup);
    const struct cgroup_folder *folder = &cgroup->folders[CGROUP_MEMORY];
    int64_t together = 0;
    for (size_t level = folder->path && !folder->v1 ? strlen(folder->path) : 0; level && !together;
         level = cgroup_level_above(folder, level))
        cgroup_read_number(folder, level, "memory.oom.group", "", &together);
    return together;
}

int cgroup_own_capacity(struct capacity *ret, struct error *error) {
    assert(ret);
    int r = host_capacity(ret, error);
    CLEANUP(cgroup_done) struct cgroup cgroup = {0};
    if (r < 0 || cgroup_of_process(getpid(), &cgroup) < 0)
        return r;
    ret->millicores = lower_limit(ret->millicores, cgroup_limit(&cgroup, CGROUP_CPU));
    ret->memory_bytes = lower_limit(ret->memory_bytes, cgroup_limit(&cgroup, CGROUP_MEMORY));
    return 0;
}
