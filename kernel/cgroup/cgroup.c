/* Reads the counters of a control group. */
#include "kernel/cgroup/cgroup.h"

#include <assert.h>
#include <string.h>

#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define IN_TICKS 0

/* A count that has to be gathered from subgroups stops after this many. */
#define SUBGROUPS_MAX 256

struct location {
    const char *file, *key;
    int64_t scale;
};

int cgroup_read_number(const struct cgroup_folder *folder, size_t level, const char *file, const char *key,
                       int64_t *ret) {
    assert(folder && file && key && ret);
    CLEANUP_FREE char *path = xasprintf("%.*s/%s", (int)level, folder->path, file);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = file_read(path, 1 << 20, &text);
    return r < 0 ? r : proc_field_parse(text.data ?: "", key, ret);
}

static int read_at(const struct cgroup_folder *folder, size_t level, const struct location *location,
                   int64_t *ret) {
    return cgroup_read_number(folder, level, location->file, location->key, ret);
}

static int read_plain(const struct cgroup_folder *folder, const struct location *location, int64_t *ret) {
    return read_at(folder, folder->length, location, ret);
}

struct sum {
    const struct location *location;
    int64_t total;
    int groups;
};

static int add_group(const char *path, void *context) {
    struct sum *sum = context;
    int64_t value;
    if (read_at(&(struct cgroup_folder){(char *)path}, strlen(path), sum->location, &value) < 0)
        return sum->groups == 0; /* the top one has gone */
    sum->total += value;
    return ++sum->groups > SUBGROUPS_MAX;
}

/* Adds up a count that each group keeps for itself. Removing a subgroup takes its part away. */
static int read_subtree(const struct cgroup_folder *folder, size_t level, const struct location *location,
                        int64_t *ret) {
    CLEANUP_FREE char *path = xstrndup(folder->path, level);
    struct sum sum = {location};
    cgroup_walk(path, add_group, &sum);
    *ret = sum.total;
    return sum.groups == 0 ? -ENOENT : sum.groups > 1 ? CGROUP_LOWER_BOUND : 0;
}

/* Reads at this level or, if v2 has the controller off there, at the nearest one above. Returns that, or 0.
 */
static size_t read_nearest(const struct cgroup_folder *folder, size_t level, const struct location *location,
                           int64_t *ret) {
    while (level && read_at(folder, level, location, ret) < 0)
        level = cgroup_level_above(folder, level);
    return level;
}

/* v2 counts the kills in subgroups too, and v1 does not. */
static int read_oom_kills(const struct cgroup_folder *folder, const struct location *location, int64_t *ret) {
    if (!folder->v1)
        return read_nearest(folder, folder->length, location, ret) ? 0 : -ENOENT;
    if (cgroup_is_hosts_root(folder, folder->length))
        return -ENOENT;
    return read_subtree(folder, folder->length, location, ret);
}

/* cpu.stat has only the throttling by a group's own quota. From Linux 6.6, cpu.stat.local has that by its
 * ancestors' too. Two quotas can throttle at the same time, so their figures cannot be added. */
static int read_throttled(const struct cgroup_folder *folder, const struct location *location, int64_t *ret) {
    int64_t own, subtree;
    size_t lowest = read_nearest(folder, strlen(folder->path), location, &own);
    if (!lowest || cgroup_is_hosts_root(folder, lowest))
        return -ENOENT;

    bool local = cgroup_read_number(folder, lowest, "cpu.stat.local", location->key, ret) == 0;
    *ret = local ? MAX(*ret, own) : own;
    int sources = *ret > 0;
    bool left_out = false;
    for (size_t level = lowest; !local && (level = cgroup_level_above(folder, level));) {
        int64_t above = 0;
        read_at(folder, level, location, &above);
        if (level < folder->length) {
            left_out |= above > 0; /* it may have been others that waited */
        } else {
            *ret = MAX(*ret, above);
            sources += above > 0;
        }
    }
    if (read_subtree(folder, lowest, location, &subtree) >= 0 && subtree > own) {
        *ret = MAX(*ret, subtree - own);
        sources++;
    }
    if (folder->shared || (!local && folder->limit_shared && !folder->limit_own))
        return CGROUP_WITH_OTHERS;
    return sources > 1 || left_out ? CGROUP_LOWER_BOUND : 0;
}

/* v1, and v2 before Linux 6.11, count a failure in the group that forked. Later kernels count it in the group
 * whose limit was reached: there in pids.events.local, and there and above in pids.events. */
static int read_fork_failures(const struct cgroup_folder *folder, const struct location *location,
                              int64_t *ret) {
    size_t level = read_nearest(folder, strlen(folder->path), location, ret);
    if (!level)
        return -ENOENT;
    int64_t local;
    if (folder->v1 || cgroup_read_number(folder, level, "pids.events.local", location->key, &local) < 0)
        return read_subtree(folder, level, location, ret);

    int r = 0;
    while ((level = cgroup_level_above(folder, level)) &&
           cgroup_read_number(folder, level, "pids.events.local", location->key, &local) == 0) {
        *ret += local;
        if (local > 0 && level < folder->length)
            r = CGROUP_WITH_OTHERS;
    }
    return r;
}

static const struct figure {
    enum cgroup_controller controller;
    int (*read)(const struct cgroup_folder *folder, const struct location *location, int64_t *ret);
    struct location v2, v1;
} figures[CGROUP_FIGURES] = {
    [CGROUP_CPU_NS] = {CGROUP_CPUACCT,
                       read_plain,
                       {"cpu.stat", "usage_usec ", NS_PER_US},
                       {"cpuacct.usage", "", 1}},
    [CGROUP_USER_NS] = {CGROUP_CPUACCT,
                        read_plain,
                        {"cpu.stat", "user_usec ", NS_PER_US},
                        {"cpuacct.stat", "user ", IN_TICKS}},
    [CGROUP_SYSTEM_NS] = {CGROUP_CPUACCT,
                          read_plain,
                          {"cpu.stat", "system_usec ", NS_PER_US},
                          {"cpuacct.stat", "system ", IN_TICKS}},
    [CGROUP_THROTTLED_NS] = {CGROUP_CPU,
                             read_throttled,
                             {"cpu.stat", "throttled_usec ", NS_PER_US},
                             {"cpu.stat", "throttled_time ", 1}},
    [CGROUP_OOM_KILLS] = {CGROUP_MEMORY,
                          read_oom_kills,
                          {"memory.events", "oom_kill ", 1},
                          {"memory.oom_control", "oom_kill ", 1}},
    [CGROUP_PEAK_BYTES] = {CGROUP_MEMORY,
                           read_plain,
                           {"memory.peak", "", 1},
                           {"memory.max_usage_in_bytes", "", 1}},
    [CGROUP_FORK_FAILURES] = {CGROUP_PIDS,
                              read_fork_failures,
                              {"pids.events", "max ", 1},
                              {"pids.events", "max ", 1}},
};

static int read_absolute(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret) {
    const struct cgroup_folder *folder = &cgroup->folders[figures[figure].controller];
    const struct location *location = folder->v1 ? &figures[figure].v1 : &figures[figure].v2;
    int r = folder->path ? figures[figure].read(folder, location, ret) : -ENOENT;
    if (r >= 0)
        *ret *= location->scale == IN_TICKS ? proc_ticks_to_ns(1) : location->scale;
    return r;
}

void cgroup_rebase(struct cgroup *cgroup) {
    assert(cgroup);
    for (enum cgroup_figure figure = 0; figure < CGROUP_FIGURES; figure++)
        if (read_absolute(cgroup, figure, &cgroup->baseline[figure]) < 0)
            cgroup->baseline[figure] = 0;
}

int cgroup_take(struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret) {
    assert(cgroup && ret);
    int64_t now;
    int r = read_absolute(cgroup, figure, &now);
    *ret = r < 0 ? 0 : MAX(now - cgroup->baseline[figure], 0);
    if (r >= 0)
        cgroup->baseline[figure] = now;
    return r;
}

void cgroup_rebase_events(struct cgroup *cgroup) {
    int64_t unused;
    cgroup_take(cgroup, CGROUP_OOM_KILLS, &unused);
    cgroup_take(cgroup, CGROUP_FORK_FAILURES, &unused);
}

int cgroup_read(const struct cgroup *cgroup, enum cgroup_figure figure, int64_t *ret) {
    assert(cgroup && ret);
    int r = read_absolute(cgroup, figure, ret);
    if (r < 0)
        return r;
    if (figure == CGROUP_PEAK_BYTES)
        return *ret > cgroup->baseline[figure] ? 0 : -ENODATA;
    *ret = MAX(*ret - cgroup->baseline[figure], 0);
    return r;
}
